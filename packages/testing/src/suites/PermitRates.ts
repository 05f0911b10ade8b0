import { PermitStore } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import assert from "node:assert/strict"
import { assertBetween, type Cases, eventually, gives, minute, times } from "./Fixtures.ts"
import { assertStarts, holdBack, hour, withPermits } from "./PermitFixtures.ts"

const { horizon, lead } = PermitStore

/** A call of so many tokens, where 1,000 are allowed in the span. */
const spending = (key: string, amount: number, span = hour) => ({ key, tokens: { amount, limit: 1000, span } })

const some = (lines: ReadonlyArray<string>) => lines.length > 0

export const permitRates: Cases = {
  "starts are spaced: the near ones held, the next booked, and the rest in line": withPermits(function* ({
    exchange,
    key,
    take
  }) {
    const need = { key: key("k"), gap: 62.5 }
    const exchanged = yield* exchange(...times(18, (index) => take(`${index}`, need)))
    const slots = times(17, (index) => index * need.gap)
    assertStarts(exchanged, slots.filter((slot) => slot <= horizon).map(Math.ceil))
    const tags = exchanged.standings.map(({ _tag }) => _tag)
    assert.deepEqual(tags, [...slots.map((slot) => (slot <= lead ? "Held" : "Booked")), "Waiting"])
    assert.deepEqual(exchanged.offers, [])
  }),

  "time alone brings the next offer, and its slot can then be held": withPermits(function* ({
    exchange,
    key,
    outcome,
    take
  }) {
    const start = performance.now()
    const [long, short] = [
      { key: key("k"), gap: horizon + 50 },
      { key: key("k"), gap: hour }
    ]
    yield* gives(outcome(take("a", long), take("b", short), take("c", short)), ["Held", "Waiting k", "Waiting k"])
    yield* gives(eventually(outcome(), some), ["Offer b"])
    const [standing] = (yield* exchange(take("b", short))).standings
    assert.ok(standing && "startsIn" in standing)
    assertBetween(standing.startsIn, long.gap - (performance.now() - start) - 2, horizon)

    const near = { key: key("near"), gap: lead + 50 }
    yield* gives(outcome(take("d", near), take("e", near)), ["Held", "Booked"])
    yield* Effect.sleep(60)
    yield* gives(outcome(take("e", near)), ["Held"])
  }),

  "a used slot stays spent with no ticket left, and an unused one comes back": withPermits(function* ({
    key,
    outcome,
    release,
    take
  }) {
    const need = { key: key("k"), gap: hour }
    yield* outcome(take("a", need), take("b", need))
    yield* gives(outcome(release("a", { isUnused: true })), ["None", "Offer b"])
    yield* gives(outcome(release("b"), take("c", need), release("c")), ["None", "Held", "None"])
    yield* gives(outcome(take("d", need)), ["Waiting k"])
  }),

  "only the latest slot is given to another": withPermits(function* ({ exchange, key, release, take }) {
    const [a, b, c, d, e] = [..."abcde"].map((name) => take(name, { key: key("k"), gap: 200 }))
    assert.ok(a && b && c && d && e)
    assertStarts(yield* exchange(a, b, c, release("b"), d, release("d"), e), [0, 200, 400, 600, 600])
  }),

  "several keys give one slot, the latest, and each counts from it": withPermits(function* ({ exchange, key, take }) {
    const [x, y] = [
      { key: key("x"), gap: 300 },
      { key: key("y"), gap: 50 }
    ]
    assertStarts(yield* exchange(take("a", x), take("b", [y, x]), take("c", y), take("d", x)), [0, 300, 350, 600])
  }),

  "a ticket that is too late for its slot gets the next, and is held at once": withPermits(function* ({
    exchange,
    key,
    take
  }) {
    const [strict, lax] = [
      { key: key("x"), gap: 300, tolerance: 5 },
      { key: key("y"), gap: 300, tolerance: hour }
    ]
    yield* exchange(take("late", strict), take("timely", lax))
    yield* Effect.sleep(460)
    const others = [take("a", strict), take("b", lax)]
    const exchanged = yield* exchange(...others, take("late", strict), take("timely", lax), take("c", strict))
    assertStarts(exchanged, [0, 0, 300, 0, 600])
    assert.equal(exchanged.standings[2]?._tag, "Held")
  }),

  "tokens are spread over their span, but for a twentieth of it": withPermits(function* ({ exchange, key, take }) {
    const takes = times(7, (index) => take(`${index}`, spending(key("k"), 30, 10_000)))
    assertStarts(yield* exchange(...takes), [0, 0, 100, 400, 700, 1000])
  }),

  "no span holds more tokens than its limit": withPermits(function* ({ exchange, key, take }) {
    const takes = [600, 600].map((amount, index) => take(`${index}`, spending(key("k"), amount, 500)))
    const [, second] = (yield* exchange(...takes)).standings
    assert.ok(second?._tag === "Booked")
    assertBetween(second.startsIn, 500, 505)
  }),

  "an estimate is settled to the usage, once": withPermits(function* ({ key, outcome, release, take }) {
    const call = (name: string, amount: number) => take(name, spending(key("k"), amount))
    yield* gives(outcome(call("a", 900), call("b", 10)), ["Held", "Waiting k"])
    yield* gives(outcome(release("a", { tokens: 20 }), call("b", 10), call("c", 10)), ["None", "Held", "Held"])
    yield* gives(outcome(release("b", { tokens: 100 }), call("d", 10)), ["None", "Waiting k"])
    yield* gives(outcome(release("b", { tokens: 0 }), release("c")), ["None", "None"])
  }),

  "an unused permit or offer gets its tokens back, and a lapsed permit doesn't": withPermits(function* ({
    key,
    outcome,
    release,
    take
  }) {
    const need = spending(key("k"), 900)
    yield* outcome(take("a", need), take("b", need), take("c", need), take("d", need))
    yield* gives(outcome(release("a", { isUnused: true, tokens: 900 })), ["None", "Offer b"])
    yield* gives(outcome(release("b", { tokens: 900 }), take("c", need, { ttl: 10 })), ["None", "Held"])
    yield* Effect.sleep(40)
    yield* gives(outcome(release("c", { tokens: 0 }), take("d", need)), ["None", "Waiting k"])
  }),

  "a call larger than the allowance goes alone, and is charged in full": withPermits(function* ({
    exchange,
    key,
    outcome,
    release,
    take
  }) {
    yield* gives(outcome(take("a", spending(key("k"), 1)), take("vast", spending(key("k"), 5000))), [
      "Held",
      "Waiting k"
    ])
    yield* gives(outcome(release("a", { tokens: 0 })), ["None", "Offer vast"])
    assertStarts(
      yield* exchange(take("b", spending(key("y"), 4000, 200)), take("c", spending(key("y"), 1, 200))),
      [0, 790]
    )
  }),

  "a hold keeps every scope off its key alone, takes back offers, and is never shortened": withPermits(function* ({
    key,
    outcome,
    release,
    renew,
    runOf,
    store,
    take,
    uses
  }) {
    const need = { key: key("k"), concurrency: 2 }
    yield* outcome(take("a", need), take("b", need), take("c", need), release("b"))
    yield* gives(outcome(holdBack(need.key, hour), holdBack(need.key, 1), renew("a")), ["None", "None", "Held"])
    yield* gives(outcome(release("a"), take("c", need)), ["None", "Waiting k"])
    yield* gives(outcome(take("d", need, { scope: "t" }), take("e", { key: key("y") }, { scope: "t" })), [
      "Waiting k",
      "Held"
    ])
    yield* gives(uses, ["k s 0/1", "k t 0/1", "y t 1/0"])
    const [use] = yield* store.keys([runOf("c").scope])
    assertBetween(use?.heldBackFor, hour - minute, hour)
  }),

  "a hold stands on a key that nobody uses yet, and ends by itself": withPermits(function* ({ key, outcome, take }) {
    yield* outcome(holdBack(key("x"), hour))
    yield* gives(outcome(take("a", { key: key("x") })), ["Waiting x"])
    yield* gives(outcome(holdBack(key("y"), horizon + 50), take("b", { key: key("y") })), ["None", "Waiting y"])
    yield* gives(eventually(outcome(), some), ["Offer b"])
  }),

  "starts come back one by one after a hold, however often it is reported": withPermits(function* ({
    exchange,
    key,
    take
  }) {
    const takes = (name: string, count: number, concurrency?: number) =>
      times(count, (index) => take(name + index, { key: key(name), concurrency }))
    const easing = times(12, (index) => Math.min(800, 400 + 40 * index))
    assertStarts(yield* exchange(holdBack(key("x"), 400), ...takes("x", 12)), easing)
    assertStarts(yield* exchange(holdBack(key("y"), 400), ...takes("y", 3, 20)), [400, 420, 440])
    const again = (millis: number) => [holdBack(key("z"), millis), ...takes("z", 3)]
    assertStarts(
      yield* exchange(...again(400), ...again(400), ...again(410)),
      [400, 440, 480, 400, 440, 480, 410, 451, 492]
    )
  }),

  "the offers that a hold takes back keep their order, and give up their slots": withPermits(function* ({
    exchange,
    key,
    take
  }) {
    const takes = times(4, (index) => take(`${index}`, { key: key("k"), gap: 200 }))
    assertStarts(yield* exchange(...takes, holdBack(key("k"), 300), ...takes), [0, 200, 400, 600, 0, 300, 500, 700])
  })
}
