import { PermitStore } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import assert from "node:assert/strict"
import { randomUUID } from "node:crypto"
import { type Cases, eventually, gives, times } from "./Fixtures.ts"
import { told, withPermits } from "./PermitFixtures.ts"

const brief = { ttl: 10 }

const outlast = Effect.sleep(40)

export const permitLapses: Cases = {
  "a permit that runs out passes on, wakes its run, and never renews": withPermits(function* ({
    key,
    outcome,
    renew,
    take,
    uses
  }) {
    const need = { key: key("k"), concurrency: 1 }
    yield* outcome(take("a", need, brief), take("b", need), take("c", need))
    yield* outlast
    yield* gives(uses, ["k s 0/2"])
    yield* gives(outcome(renew("a")), ["None", "Offer a", "Offer b"])
    yield* gives(outcome(take("a", need), take("b", need)), ["Waiting k", "Held"])
    yield* gives(uses, ["k s 1/2"])
  }),

  "a lapsed ticket goes to the end of the line, with its new needs": withPermits(function* ({
    key,
    outcome,
    release,
    take
  }) {
    const [x, y] = [
      { key: key("x"), concurrency: 1 },
      { key: key("y"), concurrency: 1 }
    ]
    yield* outcome(take("a", x, brief), take("b", y), take("c", y))
    yield* outlast
    yield* gives(outcome(take("a", y), release("b")), ["Waiting y", "None", "Offer c"])
  }),

  "only its latest lease renews a permit, and nothing renews an offer or a place": withPermits(function* ({
    key,
    outcome,
    release,
    renew,
    take
  }) {
    const [need, successor] = [{ key: key("k"), concurrency: 1 }, { token: randomUUID() }]
    yield* gives(outcome(take("a", need, brief), renew("a"), take("b", need)), ["Held", "Held", "Waiting k"])
    yield* outlast
    yield* gives(outcome(renew("a", successor), renew("a"), renew("b"), renew("unknown")), [
      "None",
      "Held",
      "None",
      "None"
    ])
    yield* gives(outcome(take("a", need, successor), renew("a"), renew("a", successor)), ["Held", "None", "Held"])
    yield* gives(outcome(release("a"), renew("a", successor), renew("b")), ["None", "None", "None", "Offer b"])
  }),

  "a place in line never runs out, but an offer does": withPermits(function* ({ key, outcome, release, take }) {
    const need = { key: key("k"), concurrency: 1 }
    yield* outcome(take("a", need), take("b", need, brief), take("c", need))
    yield* outlast
    yield* gives(outcome(release("a")), ["None", "Offer b"])
    yield* outlast
    yield* gives(outcome(), ["Offer b", "Offer c"])
  }),

  "a run is woken again each lease until it has been told of the latest offer": withPermits(function* ({
    exchange,
    key,
    outcome,
    take
  }) {
    yield* outcome(take("a", { key: key("k"), concurrency: 1 }, brief))
    yield* outlast
    const first = (yield* exchange()).offers
    yield* outlast
    const second = (yield* exchange(...first.map(told))).offers
    assert.ok(first[0] && second[0] && second[0].at > first[0].at)
    yield* outlast
    yield* gives(outcome(), ["Offer a"])
  }),

  "a ticket whose run has been told is forgotten as it lapses": withPermits(function* ({
    exchange,
    key,
    outcome,
    release,
    take,
    uses
  }) {
    const need = { key: key("k"), concurrency: 1 }
    yield* outcome(take("a", need, { ttl: 200 }), take("b", need, { ttl: 200 }), take("c", need))
    // On a slow machine an offer may lapse before the word of it, and then that one is told of as well.
    const seen = new Set<string>()
    let offers: ReadonlyArray<PermitStore.Offer> = []
    const tell = Effect.suspend(() => exchange(...offers.map(told))).pipe(
      Effect.tap((exchanged) => (offers = exchanged.offers).forEach(({ run }) => seen.add(run.runId)))
    )
    yield* eventually(tell, () => seen.size === 3 && offers.length === 0)
    yield* gives(uses, ["k s 1/0"])
    yield* Effect.sleep(220)
    yield* gives(outcome(release("c")), ["None"])
  }),

  "being told of its offer doesn't spare a holder the word that it has lapsed": withPermits(function* ({
    exchange,
    key,
    outcome,
    release,
    take
  }) {
    const need = { key: key("k"), concurrency: 1 }
    const offers = (yield* exchange(take("a", need), take("b", need), release("a"))).offers.map(told)
    yield* gives(outcome(...offers, take("b", need, brief), ...offers), ["None", "Held", "None"])
    yield* outlast
    yield* gives(outcome(), ["Offer b"])
    yield* gives(outcome(release("b")), ["None"])
    yield* outlast
    yield* gives(outcome(), [])
  }),

  "a permit that is out doesn't renew, even behind more lapses than a poll sees to": withPermits(function* ({
    key,
    outcome,
    renew,
    take
  }) {
    const takes = times(PermitStore.mostAtOnce + 5, (index) => take(`${index}`, { key: key("k") }, brief))
    yield* outcome(...takes, take("last", { key: key("k") }, { ttl: 20 }))
    yield* outlast
    const [standing, ...offers] = yield* outcome(renew("last"))
    assert.equal(standing, "None")
    assert.equal(offers.length, PermitStore.mostAtOnce + 1)
  })
}
