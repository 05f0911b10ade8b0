// Finds the stored runs and schedules that some code can't drive. It only reads.
import { Journal, type RunKey, type RunStatus, type Swarm, SwarmStore } from "@effect-swarm/core"
import {
  faultsOfTicks,
  foldJournal,
  Machine,
  mismatchIn,
  scanHeads,
  signatureFor,
  signatureOf,
  storedScheduleOf,
  workerCodeOf
} from "@effect-swarm/core/internal"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { quoted } from "../terminal/Format.ts"
import { boundedStore } from "./StoredRuns.ts"

/** What the workers will have. `model` is their `--model`, and other code drives the `ignored` definitions. */
export interface Code {
  readonly definitions: ReadonlyArray<Swarm.Any>
  readonly model: string | undefined
  readonly ignored: ReadonlyArray<string>
}

interface Fault {
  readonly definition: string
  readonly reason: string
}

export interface RunMisfit extends RunKey, Fault {
  readonly status: RunStatus
}

export interface ScheduleMisfit extends Swarm.ScheduleKey, Fault {}

type Needs = Either.Either.Right<ReturnType<typeof signatureOf>>

const named = ({ definitions }: Code, name: string) => definitions.filter(({ options }) => options.name === name)

const lacking = (name: string) =>
  `The code has no definition ${quoted(name)}. Export it, or give --ignore if other code drives it.`

const wordsFor = ({ current, stored, subject }: NonNullable<ReturnType<typeof mismatchIn>>, { model }: Needs) => {
  if (subject === "its model") return `It was started with --model ${model}. Give that flag to the workers, and here.`
  const remedy = current === undefined ? "Bring that back" : `Add accepts: [${quoted(stored)}]`
  const has = current === undefined ? "none" : quoted(current)
  return `It has ${quoted(stored)} as ${subject}, and the code has ${has}. ${remedy}, or keep a worker on the old code.`
}

/** Why no version of the definition has all that is needed, if none has. */
const reasonFor = (code: Code, needs: Needs) => {
  const model = code.model === undefined ? undefined : { id: code.model, isChosen: true }
  const all = named(code, needs.definition).map(({ options }) => mismatchIn(workerCodeOf({ model, options }), needs))
  if (all.includes(undefined)) return undefined
  return all[0] ? wordsFor(all[0], needs) : lacking(needs.definition)
}

const unclaimed =
  'An older release stored it as needing a binding that it has no use for, so no worker claims it. "resume" takes it once it is due.'

/** Format 1 named every binding. Workers claim by that until the run's next write, which any request to it makes. */
const reasonForOld = Effect.fnUntraced(function* (code: Code, head: SwarmStore.RunHead, needs: Needs) {
  const { bindings } = signatureFor(yield* foldJournal(head, Machine.initial(head.runId)))
  const awaitsRequest = head.wakeAt === null && !head.hasRequests
  return reasonFor(code, { ...needs, bindings }) ?? (awaitsRequest ? undefined : unclaimed)
})

const reasonForRun = Effect.fnUntraced(function* (code: Code, head: SwarmStore.RunHead) {
  const needs = yield* signatureOf(head)
  const reason = reasonFor(code, needs)
  const mayNeedLess = reason !== undefined && needs.format === 1 && !reasonFor(code, { ...needs, bindings: [] })
  return mayNeedLess ? yield* reasonForOld(code, head, needs) : reason
})

/** Any version fires a schedule, so each must have the bindings of its tasks. */
const reasonForSchedule = Effect.fnUntraced(function* (code: Code, head: SwarmStore.RunHead) {
  const reason = reasonFor(code, yield* signatureOf(head))
  if (reason !== undefined) return reason
  const faults = yield* Effect.forEach(named(code, head.definition), ({ options }) => faultsOfTicks(options, head))
  const [fault] = faults.flat()
  return fault && `Its ticks would be skipped. ${fault} Replace the schedule as the code starts, or remove it.`
})

/** One that is gone, or is still being copied, needs no code yet. One that can't be read hides no others. */
const readable = <R>(
  reason: Effect.Effect<string | undefined, Effect.Effect.Error<ReturnType<typeof reasonForRun>>, R>
) =>
  Effect.catchTags(reason, {
    RunNotFound: () => Effect.succeed(undefined),
    RunDamaged: ({ message }) => Effect.succeed(message),
    FormatTooNew: ({ message }) => Effect.succeed(message)
  })

const isSuspect = (code: Code, signature: string) =>
  Either.match(signatureOf({ scope: "", runId: "", signature }), {
    onLeft: ({ _tag }) => _tag !== "RunNotFound",
    onRight: (needs) => !needs.isSchedule && !code.ignored.includes(needs.definition) && reasonFor(code, needs)
  })

/** Newest first. Where the code fits every signature that the store has in use, no run is read at all. */
export const find = Effect.fnUntraced(function* (code: Code, scope: string | undefined) {
  const store = yield* boundedStore
  const runs: Array<RunMisfit> = []
  const schedules: Array<ScheduleMisfit> = []
  const suspects = new Set((yield* store.signatures).filter((signature) => isSuspect(code, signature)))
  const visitRun = Effect.fnUntraced(function* (head: SwarmStore.RunHead) {
    const { definition, runId, status } = head
    if (SwarmStore.isSettled(head) || !suspects.has(head.signature) || code.ignored.includes(definition)) return
    const reason = yield* readable(reasonForRun(code, head))
    if (reason) runs.push({ scope: head.scope, runId, definition, status, reason })
  })
  const visitSchedule = Effect.fnUntraced(function* (head: SwarmStore.RunHead) {
    const { definition, runId } = head
    const reason = code.ignored.includes(definition) ? undefined : yield* readable(reasonForSchedule(code, head))
    if (!reason) return
    const { scheduleId } = yield* Effect.orElseSucceed(storedScheduleOf(head), () => ({ scheduleId: runId }))
    schedules.push({ scope: head.scope, scheduleId, definition, reason })
  })
  // An ending run has a finished status, so no status narrows this.
  if (suspects.size > 0) yield* scanHeads(store.list, { scope }, visitRun)
  yield* scanHeads(store.list, { scope, kind: "schedule", status: "running" }, visitSchedule)
  return { runs, schedules }
}, Effect.provide(Journal.layer))
