import * as Effect from "effect/Effect"
import { isFinished } from "../domain/Run.ts"
import { continuesOf } from "../domain/Task.ts"
import type { ListQuery, RunHead } from "../ports/SwarmStore.ts"
import { mayInherit } from "../services/Heads.ts"
import { peeker } from "../scheduler/Continues.ts"
import { viewAt } from "./Waiting.ts"
import type { Scheduler } from "../scheduler/Scheduler.ts"
import { send } from "./Delivery.ts"

const pageSize = 1000

const supply = Effect.fnUntraced(function* (
  scheduler: Scheduler,
  head: RunHead,
  isLeaving: (source: RunHead) => boolean
) {
  const { state } = yield* viewAt(scheduler, undefined, head)
  const peek = yield* peeker(scheduler, head.scope)
  for (const { id: taskId, plan } of state.tasks.heirs) {
    const from = continuesOf(plan)
    const source = yield* scheduler.store
      .head({ scope: head.scope, runId: from?.runId ?? "" })
      .pipe(Effect.catchTag("RunNotFound", () => Effect.succeed(undefined)))
    if (!from || !source || !isFinished(source.status) || !isLeaving(source)) continue
    const messages = yield* peek(from)
    if (typeof messages !== "string") continue
    // If its driver is dead, the request waits in the inbox, which the next one reads first.
    const request = { _tag: "Conversation", id: crypto.randomUUID(), taskId, messages } as const
    yield* send(scheduler, head, request, { program: undefined, wait: scheduler.timing.leaseTtl })
  }
})

/** Before finished runs are removed, gives their conversations to the unfinished runs that are to continue them. */
export const handOver = Effect.fnUntraced(function* (
  scheduler: Scheduler,
  scope: string | undefined,
  isLeaving: (source: RunHead) => boolean
) {
  for (let after: ListQuery["after"], more = true; more;) {
    const heads = yield* scheduler.store.list({ scope, status: "running", after, limit: pageSize })
    for (const head of heads.filter(mayInherit)) {
      // A run that has ended, is ending or is damaged will never use it.
      yield* Effect.catchTags(supply(scheduler, head, isLeaving), {
        RunNotFound: () => Effect.void,
        RunFinished: () => Effect.void,
        RequestRefused: () => Effect.void,
        RunDamaged: () => Effect.void
      })
    }
    after = heads.at(-1)
    more = heads.length === pageSize
  }
})
