import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { Command } from "../domain/Command.ts"
import { quote } from "../domain/Limits.ts"
import type { Request } from "../domain/Request.ts"
import { isFinished, keyOf, newUid, type RunKey, type RunRef } from "../domain/Run.ts"
import { InvalidGraph, InvalidInput, LeaseHeld, RunExists } from "../domain/RunErrors.ts"
import { continuesOf, type NewTask } from "../domain/Task.ts"
import { hasAnswers } from "./Answers.ts"
import { differenceOf } from "./Rejoin.ts"
import { isAtRest } from "../services/Heads.ts"
import { inherit, peeker } from "../scheduler/Continues.ts"
import { signatureOf } from "../services/Events.ts"
import { Lease } from "../scheduler/Lease.ts"
import { viewAt } from "./Waiting.ts"
import type { Scheduler } from "../scheduler/Scheduler.ts"
import { send } from "./Delivery.ts"
import { claim, type Program, standBy, takeOver } from "./Takeover.ts"
import { persist } from "../services/Outages.ts"
import { mismatchOf } from "../definition/Versions.ts"
import * as Graph from "../machine/Graph.ts"
import * as Narrow from "../machine/Narrow.ts"
import * as Tasks from "../machine/Tasks.ts"
import type { RunHead } from "../ports/SwarmStore.ts"
import { checkToolNames } from "../definition/Checks.ts"
import * as Codec from "../values/Codec.ts"
import { type Options, rulesOf } from "../definition/Options.ts"
import { Planner } from "../definition/NewTasks.ts"
import { validated } from "../definition/Rules.ts"
import * as Arguments from "./Arguments.ts"
import { handleOf, lookUp } from "./Handles.ts"
import { sendAnswers } from "./Requests.ts"
import type { Handle, RunOptions, StartError, Swarm } from "./Types.ts"

export interface Host {
  readonly scheduler: Scheduler
  readonly program: Program
  readonly options: Options
}

/** The conversations that tasks continue from other runs, copied now if they have ended, so no prune can take them. */
const inheritances = Effect.fnUntraced(function* (scheduler: Scheduler, key: RunKey, heirs: ReadonlyArray<NewTask>) {
  const commands: Array<Command> = []
  const faults: Array<string> = []
  const peek = yield* peeker(scheduler, key.scope)
  for (const { id, plan } of heirs) {
    const from = continuesOf(plan)
    const messages = from && (yield* peek(from))
    if (typeof messages === "string") commands.push({ _tag: "Inherit", taskId: id, messages })
    else if (messages) faults.push(`Task ${quote(id)}: ${messages.message}`)
  }
  return { commands, faults }
})

type Given = RunOptions<unknown, unknown>

const contextOf = ({ bench }: Program, { context }: Given) =>
  context === undefined && !bench.context ? undefined : Codec.encode(bench.context, context, "context").text

const firstCommands = Effect.fnUntraced(function* (
  { options, program, scheduler }: Host,
  run: RunRef,
  given: Given,
  startAt?: number
) {
  const { bench } = program
  yield* validated(() => checkToolNames(given.policy, bench.toolNames))
  const { context, rules } = yield* validated(() => ({
    rules: Narrow.rules(rulesOf(options, run.scope, given), rulesOf(options, run.scope)),
    context: contextOf(program, given)
  }))
  const planned = new Planner(bench).add(given.tasks)
  const heirs = planned.tasks.filter(({ plan }) => (continuesOf(plan)?.runId ?? run.runId) !== run.runId)
  const inherited = heirs.length > 0 ? yield* inheritances(scheduler, run, heirs) : { commands: [], faults: [] }
  // A run that exists has its copies, whatever has become of the runs that it took them from.
  if (inherited.faults.length > 0 && (yield* Effect.isSuccess(scheduler.store.head(keyOf(run)))))
    return yield* new RunExists(keyOf(run))
  const faults = [...planned.faults, ...Graph.faults(Tasks.initial(run.runId), rules, planned), ...inherited.faults]
  if (faults.length > 0) return yield* new InvalidGraph({ faults })
  const start: Command = {
    _tag: "Start",
    run: {
      definition: bench.name,
      version: bench.version,
      rules,
      startAt,
      model: bench.model?.isChosen ? bench.model.id : undefined
    },
    facets: bench.facets.map(({ name }) => name),
    context,
    tasks: planned.tasks
  }
  const requests = (given.requests ?? []).map((request): Command => ({
    _tag: "Facet",
    id: crypto.randomUUID(),
    ...request
  }))
  return [start, ...inherited.commands, ...requests]
})

export interface Start {
  readonly drive: boolean
  readonly startAt?: number | undefined
  /** Cancels the run in its first commit, so that nothing starts. */
  readonly cancelled?: boolean | undefined
}

export const start = (host: Host, given: Given, { cancelled, drive, startAt }: Start) =>
  Effect.gen(function* () {
    const { program, scheduler } = host
    const run = { scope: given.scope, runId: given.runId ?? crypto.randomUUID(), uid: newUid() }
    const commands = yield* firstCommands(host, run, given, startAt)
    if (cancelled) commands.push({ _tag: "Cancel", id: crypto.randomUUID() })
    const driver = yield* scheduler.launch({
      run,
      head: undefined,
      terms: Lease.terms(scheduler.timing),
      sentAt: yield* Clock.currentTimeMillis,
      bench: drive ? program.bench : undefined,
      parks: false,
      inherit: inherit(scheduler, run.scope),
      // Handing the commands over leaves nothing here to keep their content in memory.
      opening: () => commands.splice(0).map((command) => ({ _tag: "Command", command, vital: true }))
    })
    yield* Effect.catchTag(driver.opened, "RequestRefused", ({ reason }) => new InvalidInput({ message: reason }))
    if (!drive) yield* driver.done
    return handleOf(host, run, Effect.succeed(drive ? driver : undefined))
  }).pipe(
    Effect.catchTag("RunExists", (exists): Effect.Effect<Handle<any>, StartError> => {
      if (given.ifExists !== "resume") return Effect.fail(exists)
      const handle = drive
        ? Effect.catchTag(carryOn(host, exists, "standBy"), "LeaseHeld", Effect.die)
        : Effect.map(lookUp(host, exists), (head) => handleOf(host, head))
      return Effect.zipRight(rejoin(host, exists, given, drive), handle)
    })
  )

/** Makes sure that a run which exists is the job that was asked for, and holds it to the given limits before any of it goes on. */
const rejoin = Effect.fnUntraced(function* (host: Host, key: RunKey, given: Given, drive: boolean) {
  const { program, scheduler } = host
  const hasLimits = Boolean(given.policy ?? given.budget ?? given.admission ?? given.concurrency)
  const head = yield* drive || hasLimits ? compatibleHead(host, key) : lookUp(host, key)
  const view = yield* persist(
    scheduler.timing,
    Effect.suspend(() => viewAt(scheduler, undefined, head))
  )
  const { faults, tasks } = new Planner(program.bench).add(given.tasks)
  if (faults.length > 0) return yield* new InvalidGraph({ faults })
  const difference =
    head.definition === program.bench.name
      ? yield* persist(scheduler.timing, differenceOf(view, tasks, yield* validated(() => contextOf(program, given))))
      : `it is a run of the definition ${quote(head.definition)}`
  if (difference !== undefined) return yield* new RunExists({ ...keyOf(key), difference })
  if (!hasLimits || isFinished(head.status)) return
  const { state } = view
  const { admission, budget, concurrency, policy } = yield* validated(() => rulesOf(host.options, key.scope, given))
  const limits = { admission, budget, concurrency, policy }
  const { rules } = state.control
  if (Narrow.same(rules, Narrow.rules(rules, { ...rules, ...limits }))) return
  const request: Request = { _tag: "Answers", id: crypto.randomUUID(), answers: [{ _tag: "Tighten", ...limits }] }
  // Only a run that is ending refuses this, and then nothing more starts.
  yield* Effect.catchTags(send(scheduler, head, request, { program: undefined, state, wait: Infinity }), {
    RunFinished: () => Effect.void,
    RequestRefused: () => Effect.void
  })
})

/** A handle on a run that someone else drives, which this process takes over if they leave it unfinished. */
const standingBy = (host: Host, head: RunHead) =>
  handleOf(host, head, host.scheduler.background(standBy(host.scheduler, head, host.program)))

const compatibleHead = Effect.fnUntraced(function* (host: Host, key: RunKey) {
  const head = yield* lookUp(host, key)
  const signature = yield* signatureOf(head)
  // A finished run calls no model.
  const mismatch = mismatchOf(
    host.program.bench,
    head,
    isFinished(head.status) ? { ...signature, model: undefined } : signature
  )
  return mismatch ? yield* mismatch : head
})

/** A bare resume. It writes nothing to a run that has finished, or that is suspended with nothing due. */
const carryOn = Effect.fnUntraced(function* (host: Host, key: RunKey, ifHeld: "fail" | "standBy") {
  const { program, scheduler } = host
  const head = yield* compatibleHead(host, key)
  const isDue = (head.wakeAt ?? Infinity) <= (yield* Clock.currentTimeMillis)
  if (isFinished(head.status) || (isAtRest(head) && !isDue)) return handleOf(host, head)
  const driving = Effect.gen(function* () {
    if (head.lease) return yield* new LeaseHeld({ ...keyOf(head), expiresIn: head.lease.expiresIn })
    const driver = yield* takeOver(scheduler, head, { program })
    yield* Effect.catchTags(driver.opened, { RunExists: Effect.die, RequestRefused: Effect.die })
    return handleOf(host, head, Effect.succeed(driver))
  })
  return yield* Effect.catchTags(driving, {
    RunFinished: () => Effect.succeed(handleOf(host, head)),
    LeaseHeld: (held) => (ifHeld === "fail" ? Effect.fail(held) : Effect.sync(() => standingBy(host, head)))
  })
})

export const startersOf = (host: Host): Pick<Swarm, "run" | "enqueue" | "resume" | "recover"> => ({
  run: (given) => Effect.zipRight(Arguments.run(given), start(host, given, { drive: true })),

  enqueue: (given) =>
    Effect.flatMap(Arguments.enqueue(given), ({ at }) => start(host, given, { drive: false, startAt: at })),

  resume: (given) =>
    Effect.gen(function* () {
      const { ifHeld = "fail" } = yield* Arguments.resume(given)
      if (!hasAnswers(given)) return yield* carryOn(host, given, ifHeld)
      const head = yield* compatibleHead(host, given)
      const { driver } = yield* sendAnswers(host, head, given, given, Infinity)
      const local = driver ?? host.scheduler.driverOf(head)
      return local ? handleOf(host, head, Effect.succeed(local)) : standingBy(host, head)
    }),

  recover: (given) =>
    Effect.gen(function* () {
      const { limit = 1000 } = yield* Arguments.recover(given)
      const drivers = yield* claim(host.scheduler, host.program, limit, false)
      return drivers.map((driver) => handleOf(host, driver.run, Effect.succeed(driver)))
    })
})
