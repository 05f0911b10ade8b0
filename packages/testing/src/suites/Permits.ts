import { PermitStore } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import assert from "node:assert/strict"
import { randomUUID } from "node:crypto"
import { type Cases, eventually, gives, newLease, newUid, oddStrings, sorted, times } from "./Fixtures.ts"
import { hour, told, withPermits } from "./PermitFixtures.ts"

const offered = (outcome: ReadonlyArray<string>) => outcome.flatMap((line) => line.match(/^Offer (.*)/)?.[1] ?? [])

export const permits: Cases = {
  "a key has no more holders than its concurrency, and the first to come is offered the next": withPermits(function* ({
    key,
    outcome,
    release,
    take,
    uses
  }) {
    const need = { key: key("k"), concurrency: 2 }
    const takes = [..."abcd"].map((name) => take(name, need))
    yield* gives(outcome(...takes), ["Held", "Held", "Waiting k", "Waiting k"])
    yield* gives(outcome(), [])
    yield* gives(outcome(release("b")), ["None", "Offer c"])
    yield* gives(outcome(take("e", need), take("d", need)), ["Waiting k", "Waiting k"])
    yield* gives(uses, ["k s 2/2"])
    yield* gives(outcome(take("c", need), release("a"), release("c")), ["Held", "None", "None", "Offer d", "Offer e"])
    yield* gives(outcome(release("d"), release("e")), ["None", "None"])
    yield* gives(uses, [])
  }),

  "urgent tickets stand before their scope's others, in the order that they came": withPermits(function* ({
    key,
    outcome,
    release,
    take
  }) {
    const [need, urgent] = [{ key: key("k"), concurrency: 1 }, { isUrgent: true }]
    yield* outcome(take("a", need, urgent), take("b", need, urgent), take("late", need), take("c", need, urgent))
    for (const [leaving, next] of ["ab", "bc", ["c", "late"]])
      yield* gives(outcome(release(leaving ?? "")), ["None", `Offer ${next}`])
  }),

  "a rate that has been raised does not wait out the old one's gap": withPermits(function* ({ key, outcome, take }) {
    yield* gives(outcome(take("a", { key: key("k"), gap: hour }), take("b", { key: key("k"), gap: 1 })), [
      "Held",
      "Held"
    ])
  }),

  "an offer that its run has no use for passes on at once": withPermits(function* ({
    exchange,
    key,
    outcome,
    release,
    take
  }) {
    const need = { key: key("k"), concurrency: 1 }
    yield* exchange(take("a", need), take("b", need), take("c", need))
    const { offers } = yield* exchange(release("a"))
    yield* gives(outcome(...offers.map((offer) => ({ ...told(offer), ttl: 0 }))), ["None", "Offer c"])
  }),

  "an offer names its run, and is left out if its own exchange takes it up or withdraws it": withPermits(function* ({
    exchange,
    idOf,
    key,
    outcome,
    release,
    runOf,
    take
  }) {
    const need = { key: key("k"), concurrency: 1 }
    const { standings } = yield* exchange(...[..."abcd"].map((name) => take(name, need)))
    assert.deepEqual(standings.slice(0, 2), [
      { _tag: "Held", startsIn: 0 },
      { _tag: "Waiting", key: need.key }
    ])
    yield* gives(outcome(release("a"), take("b", need)), ["None", "Held"])
    const { offers } = yield* exchange(release("b"), release("c"))
    assert.deepEqual(offers, [{ run: runOf("d"), id: idOf("d"), at: offers[0]?.at }])
    assert.ok(Number.isInteger(offers[0]?.at))
  }),

  "a repeat keeps its place or its permits, and its first needs": withPermits(function* ({
    key,
    outcome,
    release,
    take,
    uses
  }) {
    const [need, other] = [{ key: key("k"), concurrency: 1 }, { key: key("other") }]
    const takes = [..."abc"].map((name) => take(name, need))
    for (const _ of [1, 2]) yield* gives(outcome(...takes), ["Held", "Waiting k", "Waiting k"])
    yield* gives(outcome(take("b", other), take("a", other)), ["Waiting k", "Held"])
    yield* gives(uses, ["k s 1/2"])
    yield* gives(outcome(release("a"), release("a"), release("unknown")), ["None", "None", "None", "Offer b"])
    yield* gives(outcome(release("a")), ["None"])
    yield* gives(uses, ["k s 1/1"])
  }),

  "each ticket goes by its own concurrency, and none overtakes": withPermits(function* ({
    key,
    outcome,
    release,
    take
  }) {
    const takes = [3, 3, 1, 3].map((concurrency, index) => take(`${index}`, { key: key("k"), concurrency }))
    yield* gives(outcome(...takes), ["Held", "Held", "Waiting k", "Waiting k"])
    yield* gives(outcome(release("0")), ["None"])
    yield* gives(outcome(release("2")), ["None", "Offer 3"])
  }),

  "scopes take turns, and within one the first to come is served": withPermits(function* ({
    key,
    outcome,
    release,
    take
  }) {
    const names = ["a0", "a1", "a2", "a3", "a4", "b1", "b2", "c1", "c2"]
    yield* outcome(...names.map((name) => take(name, { key: key("k"), concurrency: 1 }, { scope: name.charAt(0) })))
    const served = ["a0"]
    for (const name of served) served.push(...offered(yield* outcome(release(name))))
    const [x, y] = served[1] === "b1" ? "bc" : "cb"
    assert.deepEqual(served, ["a0", `${x}1`, `${y}1`, "a1", `${x}2`, `${y}2`, "a2", "a3", "a4"])
  }),

  "several keys are taken together or not at all": withPermits(function* ({ key, outcome, release, take, uses }) {
    const [x, y] = [
      { key: key("x"), concurrency: 1 },
      { key: key("y"), concurrency: 1 }
    ]
    yield* gives(outcome(take("y", y), take("both", [x, y])), ["Held", "Waiting y"])
    yield* gives(outcome(take("x", x), take("later", x)), ["Held", "Waiting x"])
    yield* gives(outcome(release("y"), take("both", [x, y])), ["None", "Waiting x"])
    yield* gives(uses, ["x s 1/2"])
    yield* gives(outcome(release("x")), ["None", "Offer both"])
    yield* gives(uses, ["x s 1/1", "y s 1/0"])
    yield* gives(outcome(take("both", [x, y]), take("reversed", [y, x])), ["Held", "Waiting x"])
  }),

  "a holder can give back one key, and keep the others": withPermits(function* ({
    key,
    outcome,
    release,
    renew,
    take,
    uses
  }) {
    const [x, y] = [
      { key: key("x"), concurrency: 1 },
      { key: key("y"), concurrency: 1 }
    ]
    yield* outcome(take("both", [x, y]), take("x", x), take("y", y))
    yield* gives(outcome(release("both", { key: y.key }), renew("both")), ["None", "Held", "Offer y"])
    yield* gives(outcome(release("both", { key: y.key })), ["None"])
    yield* gives(uses, ["x s 1/1", "y s 1/0"])
    yield* gives(outcome(release("both", { key: x.key }), renew("both")), ["None", "None", "Offer x"])
  }),

  "racing exchanges never make a holder too many, and offer each permit once": withPermits(function* ({
    key,
    outcome,
    release,
    take,
    uses
  }) {
    const [x, y] = [
      { key: key("x"), concurrency: 3 },
      { key: key("y"), concurrency: 3 }
    ]
    const race = (operations: ReadonlyArray<PermitStore.Operation>) =>
      Effect.forEach(operations, (operation) => outcome(operation), { concurrency: "unbounded" })
    const first = yield* race(times(18, (index) => take(`${index}`, index % 2 ? [x, y] : [y, x])))
    const served = first.flatMap(([standing], index) => (standing === "Held" ? [`${index}`] : []))
    for (let left = 18; left > 0; left -= 3) {
      assert.equal(served.length, 21 - left)
      assert.deepEqual(
        (yield* uses).map((use) => use.slice(0, 5)),
        ["x s 3", "y s 3"]
      )
      served.push(...offered((yield* race(served.slice(-3).map((name) => release(name)))).flat()))
    }
    assert.equal(new Set(served).size, 18)
    yield* gives(uses, [])
  }),

  "a long line is offered a part at a time, and polls go on with it": withPermits(function* ({
    key,
    outcome,
    release,
    take
  }) {
    const count = PermitStore.mostAtOnce + 20
    const wide = times(count, (index) => take(`${index}`, { key: key("k"), concurrency: count }))
    yield* outcome(take("a", { key: key("k") }), take("narrow", { key: key("k"), concurrency: 1 }), ...wide)
    const first = offered(yield* outcome(release("narrow")))
    assert.equal(first.length, PermitStore.mostAtOnce)
    const rest = offered(yield* eventually(outcome(), (lines) => lines.length > 0))
    assert.deepEqual([...first, ...rest].toSorted(), times(count - 1, String).toSorted())
  }),

  "keys, scopes and run ids may be any strings, and keys are counted by scope": withPermits(function* ({
    idOf,
    key,
    release,
    store,
    taken
  }) {
    const takeAll = (round: string, scopeOf: (odd: string) => string) =>
      oddStrings.map((odd, index) => {
        taken.add(round + index)
        const ticket = { id: idOf(round + index), needs: [{ key: odd, concurrency: 1 }] }
        return {
          _tag: "Take",
          run: { scope: scopeOf(odd), runId: odd, uid: newUid() },
          ticket,
          lease: newLease()
        } as const
      })
    const scope = key("s")
    const [holders, waiters] = [takeAll("a", () => scope), takeAll("b", (odd) => odd)]
    yield* gives(
      Effect.map(store.exchange([...holders, ...waiters]), ({ standings }) => standings),
      [
        ...oddStrings.map(() => ({ _tag: "Held", startsIn: 0 }) as const),
        ...oddStrings.map((odd) => ({ _tag: "Waiting", key: odd }) as const)
      ]
    )
    const found = (scopes: ReadonlyArray<string>) => Effect.map(store.keys(scopes), sorted)
    const held = oddStrings.map((odd) => ({ key: odd, scope, holders: 1, waiters: 0, heldBackFor: 0 }))
    const awaited = oddStrings.map((odd) => ({ key: odd, scope: odd, holders: 0, waiters: 1, heldBackFor: 0 }))
    yield* gives(found([scope, randomUUID(), scope]), sorted(held))
    yield* gives(found([...oddStrings, scope]), sorted([...held, ...awaited]))
    yield* gives(found([]), [])
    const { offers } = yield* store.exchange(oddStrings.map((odd, index) => release(`a${index}`, { key: odd })))
    for (const { run, ticket } of waiters) assert.deepEqual(offers.find(({ id }) => id === ticket.id)?.run, run)
  })
}
