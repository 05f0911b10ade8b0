import type { Runs } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import { Caller } from "../server/Caller.ts"

/** How long a request waits for the driver of its run or schedule, before it answers `queued`. */
export const wait = 5000

/** A request always has an id, so that the server can go on waiting for a queued one by sending it again. */
export const senderOf = ({ requestId = crypto.randomUUID() }: Pick<Runs.Sender, "requestId">) =>
  Effect.map(Caller, ({ by }): Runs.RequestOptions => ({ by, requestId, wait }))

export const outcome = (isDone: boolean): Runs.Outcome => ({ status: isDone ? "accepted" : "queued" })
