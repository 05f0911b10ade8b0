import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import type { Command } from "../domain/Command.ts"
import { Request } from "../domain/Request.ts"
import type { RunRef } from "../domain/Run.ts"
import type { StoredRequest } from "../ports/SwarmStore.ts"
import { changesOf } from "../services/Changes.ts"
import { Journal } from "../services/Journal.ts"
import type { Envelope } from "./Signal.ts"

const decodeRequest = Schema.decodeUnknownEither(Schema.parseJson(Request))

const reason = "Its driver cannot read the request. Upgrade effect-swarm there."

/** Turns a run's waiting requests into commands, each once while it is under way. */
export const inboxOf = (run: RunRef) => {
  const underWay = new Set<string>()

  const envelopeOf = ({ data, id }: StoredRequest): Envelope => {
    underWay.add(id)
    const command = Either.getOrElse(decodeRequest(data), (): Command => ({ _tag: "Unusable", id, reason }))
    return { _tag: "Command", command, inboxId: id, reply: () => underWay.delete(id) }
  }

  const read = Effect.map(
    Effect.flatMap(Journal, (journal) => journal.inbox(run)),
    (requests) => requests.filter(({ id }) => !underWay.has(id)).map(envelopeOf)
  )

  /** Reads at each notice, and at each poll in case one was missed. An outage is for the heartbeat to judge. */
  const follow = Effect.fnUntraced(function* (offer: (envelope: Envelope) => void) {
    const changed = yield* changesOf(run, "request")
    yield* changed
    while (true) {
      yield* changed
      for (const envelope of yield* Effect.orElseSucceed(read, () => [])) offer(envelope)
    }
  })

  return { read, follow }
}
