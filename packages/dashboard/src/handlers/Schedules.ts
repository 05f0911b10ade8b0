import { type Runs, ScheduleNotFound } from "@effect-swarm/core"
import * as HttpApiBuilder from "@effect/platform/HttpApiBuilder"
import * as Effect from "effect/Effect"
import { Api } from "../Api.ts"
import type { Backend } from "../runs/Backend.ts"
import * as Listing from "../runs/Listing.ts"
import { withOverdue } from "../runs/Summaries.ts"
import { Caller, sees } from "../server/Caller.ts"
import { outcome, senderOf } from "./Sender.ts"

interface Target {
  readonly path: { readonly scheduleId: string }
  readonly urlParams: { readonly scope: string }
  readonly payload?: Pick<Runs.Sender, "requestId">
}

/** A schedule in a scope that the caller may not see fails exactly as a missing one does. */
const keyOf = Effect.fnUntraced(function* ({ path: { scheduleId }, urlParams: { scope } }: Target) {
  const key = { scope, scheduleId }
  return sees(yield* Caller, scope) ? key : yield* new ScheduleNotFound(key)
})

/** The routes that read and change schedules. */
export const schedules = (backend: Backend) => {
  const { inBackground, runs, store } = backend

  /** The lease's holder may be dead, so this server goes on waiting for a request that stays queued. */
  const request = <A extends Runs.Outcome, E>(
    send: (key: Runs.ScheduleKey, sender: Runs.RequestOptions) => Effect.Effect<A, E>
  ) =>
    Effect.fnUntraced(function* (target: Target) {
      const [key, sender] = [yield* keyOf(target), yield* senderOf({ ...target.payload })]
      const sent = yield* send(key, sender)
      if (sent.status === "queued")
        yield* inBackground(JSON.stringify([key, sender.requestId]), send(key, { ...sender, wait: Infinity }))
      return sent
    })

  const unschedule = Effect.fnUntraced(function* (key: Runs.ScheduleKey, sender: Runs.RequestOptions) {
    if (!(yield* runs.unschedule(key, sender))) return yield* new ScheduleNotFound(key)
    return yield* runs.getSchedule(key).pipe(
      Effect.as(outcome(false)),
      Effect.catchTag("ScheduleNotFound", () => Effect.succeed(outcome(true)))
    )
  })

  return HttpApiBuilder.group(Api, "schedules", (handlers) =>
    handlers
      .handle("listSchedules", ({ urlParams }) => Listing.schedules(backend, urlParams))
      .handle("getSchedule", (target) =>
        Effect.zipWith(Effect.flatMap(keyOf(target), runs.getSchedule), store.now, withOverdue)
      )
      .handle("pauseSchedule", request(runs.pauseSchedule))
      .handle("unpauseSchedule", request(runs.unpauseSchedule))
      .handle("triggerSchedule", request(runs.triggerSchedule))
      .handle("unschedule", request(unschedule))
  )
}
