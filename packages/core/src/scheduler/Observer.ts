import * as Effect from "effect/Effect"
import * as FiberSet from "effect/FiberSet"
import type { Options } from "../definition/Options.ts"
import { keyOf, type RunRef } from "../domain/Run.ts"
import { Abort } from "../runtime/Abort.ts"
import { invoke } from "../runtime/Handler.ts"
import { bodiesPerPage, withBodies } from "../services/Bodies.ts"
import * as Events from "../services/Events.ts"
import { Journal } from "../services/Journal.ts"
import { toTaskError } from "../values/Thrown.ts"

/** Says that the events from `after + 1` to `last` are durable. It returns at once. */
export type Observer = (run: RunRef, after: number, last: number) => void

/** Stretches of a journal that have yet to be given, oldest first. */
type Backlog = Array<{ after: number; last: number }>

/**
 * Gives events to `onEvent`, one at a time for each run. It reads them from the journal, so a slow callback costs no
 * memory, and none can change the driver's state. As its scope closes, it has `grace` to catch up.
 */
export const make = Effect.fnUntraced(function* (
  onEvent: NonNullable<Options["onEvent"]>,
  journal: Journal,
  grace: number
) {
  const fibers = yield* FiberSet.make()
  const fork = yield* FiberSet.runtime(fibers)<never>()
  yield* Effect.addFinalizer(() => Effect.timeoutOption(Effect.interruptible(FiberSet.awaitEmpty(fibers)), grace))
  const backlogs = new Map<string, Backlog>()

  const warn = (run: RunRef, what: string) => (thrown: unknown) =>
    Effect.annotateLogs(Effect.logWarning(`onEvent ${what}: ${toTaskError(thrown).message}`), { ...keyOf(run) })

  const pageOf = (run: RunRef, { after, last }: Backlog[number]) =>
    Events.peek(run, after, Math.min(bodiesPerPage, last - after)).pipe(
      Effect.flatMap((events) => withBodies(run, events)),
      Effect.provideService(Journal, journal),
      Effect.catchAll((error) => Effect.as(warn(run, `misses events ${after + 1} to ${last}`)(error), []))
    )

  const feed = Effect.fnUntraced(function* (run: RunRef, backlog: Backlog) {
    // The driver acts on its commit first.
    yield* Effect.yieldNow()
    for (let next = backlog[0]; next; next = backlog[0]) {
      const events = yield* pageOf(run, next)
      next.after += events.length
      if (events.length === 0 || next.after === next.last) backlog.shift()
      for (const event of events) {
        const calling = invoke(() => onEvent(event, keyOf(run)), new Abort(0))
        yield* Effect.catchAll(calling, warn(run, "failed"))
      }
    }
    backlogs.delete(run.uid)
  })

  const observer: Observer = (run, after, last) => {
    const backlog = backlogs.get(run.uid) ?? []
    const latest = backlog.at(-1)
    if (latest?.last === after) latest.last = last
    else backlog.push({ after, last })
    if (backlogs.has(run.uid)) return
    backlogs.set(run.uid, backlog)
    fork(Effect.interruptible(feed(run, backlog)))
  }
  return observer
})
