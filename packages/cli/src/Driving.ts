import { type RunKey, Runs, type Snapshot, type Swarm, SwarmStore } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Advice from "./Advice.ts"
import * as Outcome from "./Outcome.ts"
import * as Progress from "./Progress.ts"
import * as Screen from "./Screen.ts"
import * as Shell from "./Shell.ts"

export interface DriveOptions<Entry, E, Context = unknown> extends Advice.Route, RunKey {
  readonly scope: string
  /** Starts or resumes the run. */
  readonly start: Effect.Effect<Swarm.Handle<Entry, Context>, E>
  /** The text to print once the run has come to rest. Defaults to the outputs that no task takes. */
  readonly report?: ((snapshot: Snapshot<Entry, Context>) => Effect.Effect<string, E> | string) | undefined
  /** The words of the command that carries on after a signal. Defaults to `effect-swarm resume`. */
  readonly again?: ReadonlyArray<string> | undefined
}

const greeting = (runId: string, head: SwarmStore.RunHead | undefined) => {
  if (!head) return `Started run ${runId}.`
  if (!head.lease)
    return head.status === "running" || head.status === "suspended" ? `Resuming run ${runId}.` : undefined
  const seconds = Math.ceil(head.lease.expiresIn / 1000)
  return `Resuming run ${runId}. Waiting out the lease of another process: if that died, this one takes over in ${seconds} s, and otherwise it follows.`
}

const stop = <Entry, E, Context>(options: DriveOptions<Entry, E, Context>) => {
  const command = options.again?.map((word) => Shell.quote(Screen.masked(word))).join(" ")
  const isMasked = options.store !== undefined && Screen.masked(options.store) !== options.store
  return Screen.note(
    [
      `Stopping once the work in flight is stored. Ctrl-C again stops at once. To carry on${isMasked ? " (with the password for ***)" : ""}:`,
      `  ${command ?? Advice.resume(options, options)}`
    ].join("\n")
  )
}

/**
 * Starts a run and shows its progress, then prints its outcome and sets the exit code. If it is interrupted, it says
 * how to carry on, and closing the definition's layer then drains the run.
 */
export const drive = <Entry, E, Context>(
  options: DriveOptions<Entry, E, Context>
): Effect.Effect<void, E | Error, SwarmStore.SwarmStore> =>
  Effect.gen(function* () {
    const { json, report, start } = options
    const key = { scope: options.scope, runId: options.runId }
    const store = yield* SwarmStore.SwarmStore
    const head = Option.getOrUndefined(yield* Effect.option(store.head(key)))
    const snapshot = yield* Effect.gen(function* () {
      const handle = yield* start
      const hello = greeting(Screen.oneLine(key.runId), head)
      if (hello) yield* Screen.note(hello)
      yield* Progress.follow(handle.events(), head?.sequence ?? 0)
      return yield* handle.result
    }).pipe(Effect.onInterrupt(() => stop(options)))

    // Decoded values may have no JSON form, so the stored ones are printed, as "show" does.
    const stored = yield* Effect.provide(
      Effect.flatMap(Runs.Runs, (runs) => runs.get(key)),
      Runs.layer()
    )
    process.exitCode = Outcome.exitCodes[stored.run.status]
    const text = json ? undefined : report?.(snapshot)
    const results = text === undefined ? Outcome.results(stored) : [Effect.isEffect(text) ? yield* text : text]
    const ending = [Outcome.headline(stored), ...Advice.waits(options, stored, 10)]
    if (json) yield* Screen.note(ending.join("\n"))
    yield* Screen.report(json, stored, [...results, ...(results.length > 0 ? [""] : []), ...ending])
  })
