import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import type { Command } from "../domain/Command.ts"
import { Request } from "../domain/Request.ts"
import type { RunRef } from "../domain/Run.ts"
import type { StoredRequest } from "../ports/SwarmStore.ts"
import { Journal } from "../services/Journal.ts"
import { isTransient } from "../services/Outages.ts"
import type { Background } from "./Background.ts"
import type { Envelope } from "./Queue.ts"

const decodeRequest = Schema.decodeUnknownEither(Schema.parseJson(Request))

const reason = "Its driver cannot read the request. Upgrade effect-swarm there."

/** Turns a run's waiting requests into commands, each once while it is under way. */
export const inboxOf = (journal: Journal, run: RunRef) => {
  const underWay = new Set<string>()

  const envelopeOf = ({ data, id }: StoredRequest): Envelope => {
    underWay.add(id)
    const command = Either.getOrElse(decodeRequest(data), (): Command => ({ _tag: "Unusable", id, reason }))
    return { _tag: "Command", command, inboxId: id, reply: () => underWay.delete(id) }
  }

  const read = () =>
    Effect.map(journal.inbox(run), (requests) => requests.filter(({ id }) => !underWay.has(id)).map(envelopeOf))

  /** Reads at each notice, and at each poll in case one was missed. An outage is for the heartbeat to judge. */
  const follow = ({ after, fork }: Background, pollInterval: number, offer: (envelope: Envelope) => void) => {
    let noticed: Effect.Latch | undefined
    const round = Effect.fnUntraced(function* (notice: Effect.Latch) {
      notice.unsafeClose()
      for (const envelope of yield* Effect.catchIf(read(), isTransient, () => Effect.succeed([]))) offer(envelope)
      yield* Effect.timeoutOption(notice.await, pollInterval)
    })
    const look = () => {
      if (noticed) return noticed.unsafeOpen()
      noticed = Effect.unsafeMakeLatch()
      // A notice may come from inside a call of the store.
      fork(Effect.zipRight(Effect.yieldNow(), Effect.forever(round(noticed))))
    }
    after(pollInterval, look)
    return journal.watch(run, "request", look)
  }

  return { read, follow }
}
