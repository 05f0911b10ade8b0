import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import type { Command } from "../domain/Command.ts"
import { Request } from "../domain/Request.ts"
import type { RunRef } from "../domain/Run.ts"
import type { StoredRequest } from "../ports/SwarmStore.ts"
import { room } from "../services/Events.ts"
import { Journal } from "../services/Journal.ts"
import { isTransient } from "../services/Outages.ts"
import type { Background } from "./Background.ts"
import type { Envelope } from "./Queue.ts"

const decodeRequest = Schema.decodeUnknownEither(Schema.parseJson(Request))

const reason = "Its driver cannot read the request. Upgrade effect-swarm there."

/** Turns a run's waiting requests into commands, a page at a time, each once while it is under way. */
export const inboxOf = (journal: Journal, run: RunRef) => {
  const underWay = new Set<string>()

  /** Whether the latest page left some out. */
  let isBehind = false
  const noticed = Effect.unsafeMakeLatch()
  /** Starts the fiber that reads at each notice. It is set until then. */
  let begin: (() => void) | undefined
  let [isWanted, isOpen] = [false, false]

  const look = () => {
    isWanted = true
    noticed.unsafeOpen()
    if (!isOpen) return
    begin?.()
    begin = undefined
  }

  /** Lets notices lead to reads. Until the driver has read what was waiting, those could change the order of requests. */
  const open = (): void => {
    isOpen = true
    if (isWanted) look()
  }

  const answered = (id: string) => underWay.delete(id) && isOpen && isBehind && underWay.size === 0 && look()

  const envelopeOf = ({ data, id }: StoredRequest): Envelope => {
    underWay.add(id)
    const command = Either.getOrElse(decodeRequest(data), (): Command => ({ _tag: "Unusable", id, reason }))
    return { _tag: "Command", command, inboxId: id, reply: () => answered(id) }
  }

  const read = () =>
    Effect.map(journal.inbox(run, room), (requests) => {
      isBehind = requests.reduce((length, { data }) => length + data.length, 0) > room
      return requests.filter(({ id }) => !underWay.has(id)).map(envelopeOf)
    })

  /** Reads at each notice, and at each poll in case one was missed. An outage is for the heartbeat to judge. */
  const follow = ({ after, fork }: Background, pollInterval: number, offer: (envelope: Envelope) => void) => {
    const round = Effect.gen(function* () {
      noticed.unsafeClose()
      for (const envelope of yield* Effect.catchIf(read(), isTransient, () => Effect.succeed([]))) offer(envelope)
      yield* Effect.timeoutOption(noticed.await, pollInterval)
    })
    // A notice may come from inside a call of the store.
    const start = () => fork(Effect.zipRight(Effect.yieldNow(), Effect.forever(round)))
    begin = start
    after(pollInterval, look)
    return journal.watch(run, "request", look)
  }

  return { read, follow, open, isBehind: () => isBehind }
}
