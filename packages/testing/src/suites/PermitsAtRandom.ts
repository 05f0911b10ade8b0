import { MemoryStore, PermitStore } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import * as Random from "effect/Random"
import assert from "node:assert/strict"
import { type Cases, times } from "./Fixtures.ts"
import { type Desk, deskOf, holdBack, hour, withPermits } from "./PermitFixtures.ts"

/** The store's order of three scopes, as a key that has served nobody from its line goes through them. */
const orderOf = Effect.fnUntraced(function* ({ key, outcome, release, take }: Desk) {
  const need = { key: key("probe"), concurrency: 1 }
  yield* outcome(
    take("probe", [{ key: key("first") }, need]),
    ...[..."abc"].map((scope) => take(scope, need, { scope }))
  )
  const order = ["probe"]
  for (const name of order) order.push(...(yield* outcome(release(name))).slice(1).map((line) => line.slice(-1)))
  return order.slice(1)
})

type Step = (desk: Desk, scopes: ReadonlyArray<string>) => PermitStore.Operation

const below = (bound: number) => Random.nextIntBetween(0, bound)

/** Every time in it is an hour or more, so the minutes that a case may take change nothing. */
const randomStep = Effect.fnUntraced(function* (round: number): Effect.fn.Return<Step> {
  const [kind, name, scope, size] = [yield* below(100), `${yield* below(14)}`, yield* below(3), yield* below(3)]
  // Rates run out for good, so their keys change now and then.
  const limits = [
    { key: "one", concurrency: 1 },
    { key: "two", concurrency: 2 },
    { key: "any", concurrency: 1 + size },
    { key: `gap${round >> 3}`, gap: hour },
    { key: `tokens${round >> 3}`, concurrency: 3, tokens: { amount: 7 + 14 * size, limit: 1001, span: 1000 * hour } }
  ]
  const chosen = [...(yield* Random.shuffle(limits))].slice(0, 1 + (yield* below(5)) / 2)
  const token = `00000000-0000-4000-8000-00000000000${yield* below(2)}`
  return ({ key, release, renew, take }, scopes) => {
    const needs = chosen.map((need) => ({ ...need, key: key(need.key) }))
    if (kind < 55) return take(name, needs, { scope: scopes[scope] ?? "", token })
    if (kind < 62) return renew(name, { token })
    if (kind < 63) return holdBack(key(`tokens${round >> 3}`), hour)
    if (kind < 72) return release(name, { key: needs[0]?.key })
    return release(name, [{}, { isUnused: true }, { tokens: 7 * scope }][size])
  }
})

const compare = (seed: number) =>
  withPermits(function* (desk) {
    const reference = yield* Effect.flatMap(Effect.provide(PermitStore.PermitStore, MemoryStore.layer), deskOf)
    const [scopes, referenceScopes] = [yield* orderOf(desk), yield* orderOf(reference)]
    const random = Random.make(seed)
    const renamed = (use: string) =>
      use.replace(/ (.) /, (_, scope: string) => ` ${scopes[referenceScopes.indexOf(scope)]} `)
    for (let round = 0; round < 80; round++) {
      const steps = yield* Effect.withRandom(Effect.all(times(1 + (round % 5), () => randomStep(round))), random)
      const operations = steps.map((step) => step(desk, scopes))
      const actual = [yield* desk.outcome(...operations), yield* desk.uses]
      const outcome = yield* reference.outcome(...steps.map((step) => step(reference, referenceScopes)))
      const expected = [outcome, (yield* reference.uses).map(renamed).toSorted()]
      assert.deepEqual({ round, operations, seen: actual }, { round, operations, seen: expected })
    }
  })

export const permitsAtRandom: Cases = Object.fromEntries(
  [1, 2, 3].map((seed) => [`the operations of seed ${seed} go as in the memory store`, compare(seed)])
)
