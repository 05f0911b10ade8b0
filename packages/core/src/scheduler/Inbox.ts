import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import type { Command } from "../domain/Command.ts"
import { Request } from "../domain/Request.ts"
import type { RunRef } from "../domain/Run.ts"
import type { StoredRequest, SwarmStore } from "../ports/SwarmStore.ts"
import type { Chores } from "./Chores.ts"
import type { ReadError } from "../services/Events.ts"
import type { Envelope } from "./Signal.ts"
import type { Timing } from "../services/Outages.ts"

const decodeRequest = Schema.decodeUnknownEither(Schema.parseJson(Request))

export const toStored = (request: Request): StoredRequest => ({ id: request.id, data: JSON.stringify(request) })

/** Turns a run's waiting requests into commands, each once while it is under way. */
export class Inbox {
  private readonly store: SwarmStore
  private readonly run: RunRef
  private readonly underWay = new Set<string>()

  constructor(store: SwarmStore, run: RunRef) {
    this.store = store
    this.run = run
  }

  private envelopeOf({ data, id }: StoredRequest): Envelope {
    this.underWay.add(id)
    const command = Either.getOrElse(decodeRequest(data), (): Command => ({ _tag: "Unreadable", id }))
    return { _tag: "Command", command, inboxId: id, reply: () => this.underWay.delete(id) }
  }

  get fresh(): Effect.Effect<Array<Envelope>, ReadError> {
    return Effect.map(this.store.inbox(this.run), (requests) =>
      requests.filter(({ id }) => !this.underWay.has(id)).map((request) => this.envelopeOf(request))
    )
  }

  /** Reads at each notice, and at each poll in case one was missed. An outage is for the heartbeat to judge. */
  follow(chores: Chores, { pollInterval }: Timing, deliver: (envelope: Envelope) => void): void {
    let noticed: Effect.Latch | undefined
    const round = (notice: Effect.Latch) =>
      Effect.gen(this, function* () {
        notice.unsafeClose()
        for (const envelope of yield* Effect.orElseSucceed(this.fresh, () => [])) deliver(envelope)
        yield* Effect.timeoutOption(notice.await, pollInterval)
      })
    const look = () => {
      if (noticed) return noticed.unsafeOpen()
      noticed = Effect.unsafeMakeLatch()
      // A notice may come from inside a call of the store.
      chores.start(Effect.zipRight(Effect.yieldNow(), Effect.forever(round(noticed))))
    }
    chores.after(pollInterval, look)
    chores.start(this.store.watch(this.run, "request", look))
  }
}
