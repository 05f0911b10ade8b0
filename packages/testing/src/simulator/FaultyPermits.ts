import type { PermitStore } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import { callerOf, type Link, suffers, unanswered, unreachable } from "./Link.ts"

/** The permits as one process sees them. A request that it has given up on may still arrive, after later ones. */
export const connectPermits = (store: PermitStore.PermitStore, link: Link): PermitStore.PermitStore => {
  const { dice, kernel, recording } = link
  const call = callerOf(link)

  const exchange: typeof store.exchange = (operations) =>
    Effect.tap(store.exchange(operations), (exchanged) =>
      Effect.map(store.keys(), (uses) => recording.tickets.note(kernel.now, operations, exchanged, uses))
    )

  const arriveLate = (operations: ReadonlyArray<PermitStore.Operation>) =>
    kernel.after(dice.pick([dice.between(1, 80), dice.between(300, 900)]), () => {
      recording.reach("permits: late request")
      Effect.runSync(Effect.withClock(exchange(operations), kernel.clock))
    })

  return {
    keys: (scopes) => call(store.keys(scopes)),
    exchange: (operations) =>
      Effect.suspend(() => {
        if (suffers(link, "permitOutage")) return unreachable
        if (!suffers(link, "latePermits") || dice.chance(0.5)) return call(exchange(operations))
        arriveLate(operations)
        return dice.pick([unreachable, unreachable, unanswered])
      })
  }
}
