import { SwarmStore } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import assert from "node:assert/strict"
import { randomUUID } from "node:crypto"
import {
  type Cases,
  createLeased,
  createRun,
  gives,
  headUpdate,
  minute,
  newCommit,
  newLease,
  newRequest,
  newSignature,
  oddStrings,
  past,
  type RunOptions,
  type Store,
  suspended,
  times,
  uids,
  withStore
} from "./Fixtures.ts"

const createAll = (count: number, options: RunOptions) =>
  Effect.all(
    times(count, () => createRun(options)),
    { concurrency: 8 }
  )

const claimed =
  (field: "scope" | "runId") => (store: Store, signature: string, limit: number, turn?: SwarmStore.Turn) =>
    Effect.map(store.claim([signature], newLease(), limit, turn), (heads) => heads.map((head) => head[field]))

const [scopesOf, idsOf] = [claimed("scope"), claimed("runId")]

/** Three scopes in the store's order, each with this many due runs. */
const threeScopes = Effect.fnUntraced(function* (store: Store, counts: readonly [number, number, number]) {
  const [probe, signature] = [newSignature(), newSignature()]
  yield* Effect.all(times(3, () => createRun({ signature: probe })))
  const [a = "", b = "", c = ""] = yield* scopesOf(store, probe, 3)
  yield* Effect.forEach([a, b, c], (scope, index) => createAll(counts[index] ?? 0, { scope, signature }))
  return { a, b, c, signature }
})

/** Claims the signature's runs until they are suspects, and due again. */
const suspect = (store: Store, signature: string, claims = SwarmStore.suspectClaims) =>
  Effect.all(times(claims, () => Effect.zipRight(store.claim([signature], newLease(1), 100), Effect.sleep(15))))

export const turns: Cases = {
  "scopes get a run each, round and round, however many they have and however old": withStore(function* (store) {
    const { a, b, c, signature } = yield* threeScopes(store, [1, 3, 2])
    yield* createAll(9, { scope: b, signature, priority: 5, head: headUpdate({ wakeAt: past - minute }) })
    yield* gives(scopesOf(store, signature, 8), [a, b, c, b, c, b, b, b])
  }),

  "a claim begins after the scope that was served last, even one that has no run": withStore(function* (store) {
    const { a, b, c, signature } = yield* threeScopes(store, [4, 1, 4])
    yield* gives(scopesOf(store, signature, 1, { after: a }), [b])
    yield* gives(scopesOf(store, signature, 1, { after: b }), [c])
    yield* gives(scopesOf(store, signature, 1, { after: c }), [a])
    yield* gives(scopesOf(store, signature, 3, { after: b }), [c, a, c])
    assert.equal((yield* scopesOf(store, signature, 9, { after: randomUUID() })).length, 3)
  }),

  "scopes whose runs are not due are passed over": withStore(function* (store) {
    const { a, b, c, signature } = yield* threeScopes(store, [2, 0, 2])
    yield* createRun({ scope: b, signature, head: headUpdate({ wakeAt: Date.now() + 1000 * minute }) })
    yield* createLeased({ scope: b, signature, priority: 9 })
    const asleep = yield* createRun({ scope: b, signature, head: suspended })
    yield* gives(scopesOf(store, signature, 2), [a, c])
    yield* store.send(asleep, newRequest())
    yield* gives(scopesOf(store, signature, 9), [a, b, c])
  }),

  "a scope gets no more than perScope, less what it has": withStore(function* (store) {
    const { a, b, c, signature } = yield* threeScopes(store, [5, 5, 9])
    yield* gives(scopesOf(store, signature, 9, { perScope: 1, after: a }), [b, c, a])
    const placed = [[a, 3] as const, [b, 2] as const, [randomUUID(), 1] as const]
    yield* gives(scopesOf(store, signature, 9, { perScope: 3, placed }), [b, c, c, c])
    yield* gives(scopesOf(store, signature, 1, { perScope: 2, placed }), [c])
    yield* gives(scopesOf(store, signature, 9, { perScope: 1, placed: [...placed, [c, 4]] }), [])
    yield* gives(scopesOf(store, signature, 3, { placed }), [a, b, c])
  }),

  "within a scope it goes by priority, then requests, then time, then creation": withStore(function* (store) {
    const [scope, signature] = [randomUUID(), newSignature()]
    const create = (runId: string, priority: number, wakeAt: number | null, createdAt = past) =>
      createRun({ scope, signature, runId, priority, createdAt, head: headUpdate({ wakeAt }) })
    yield* store.send(yield* create("i", -(2 ** 31), 1), newRequest())
    for (const [index, runId] of ["e", "f", "g"].entries()) yield* create(runId, 0, past, past + index)
    yield* create("h", -1, past - 9)
    yield* create("d", 0, past - 1)
    yield* store.send(yield* create("c", 0, null), newRequest())
    yield* create("b", 1, past + 1)
    yield* create("a", 2 ** 31 - 1, past + 2)
    yield* create("not due", 5, Date.now() + 1000 * minute)
    yield* gives(idsOf(store, signature, 1), ["a"])
    yield* gives(idsOf(store, signature, 20), [..."bcdefghi"])
  }),

  "a due run moves up with a request, and drops out once it is taken or put off": withStore(function* (store) {
    const [scope, signature, lease] = [randomUUID(), newSignature(), newLease()]
    const create = (runId: string, age: number) =>
      createRun({ scope, signature, runId, head: headUpdate({ wakeAt: past - age }) })
    const [, taken, putOff] = [yield* create("a", 5), yield* create("b", 4), yield* create("c", 3)]
    const [, asked] = [yield* create("d", 2), yield* create("e", 1)]
    yield* gives(idsOf(store, signature, 1), ["a"])
    yield* store.send(asked, newRequest())
    for (const run of [taken, putOff]) yield* store.acquire(run, lease)
    yield* store.commit(putOff, newCommit(lease.token, 1, { head: suspended, release: true }))
    yield* gives(idsOf(store, signature, 9), ["e", "d"])
    yield* store.release(taken, lease.token)
    yield* gives(idsOf(store, signature, 9), ["b"])
  }),

  "a scope has one turn and one order for all its signatures": withStore(function* (store) {
    const { a, b, c, signature } = yield* threeScopes(store, [2, 0, 1])
    const other = newSignature()
    const urgent = yield* createRun({ scope: a, signature: other, priority: 1 })
    yield* createAll(2, { scope: b, signature: other })
    yield* createRun({ scope: c, priority: 9 })
    const heads = yield* store.claim([signature, other], newLease(), 9, { perScope: 2 })
    assert.deepEqual([heads[0]?.uid, ...heads.map((head) => head.scope)], [urgent.uid, a, b, c, a, b])
  }),

  "any string is a scope of its own": withStore(function* (store) {
    const signature = newSignature()
    for (const scope of oddStrings) yield* createAll(3, { scope, signature })
    const order = yield* scopesOf(store, signature, 100, { perScope: 1 })
    assert.deepEqual(order.toSorted(), oddStrings.toSorted())
    for (const [index, scope] of order.entries())
      yield* gives(scopesOf(store, signature, 1, { after: order.at(index - 1) }), [scope])
    const placed = order.filter((_, index) => index % 2 === 0).map((scope) => [scope, 1] as const)
    const others = order.filter((_, index) => index % 2 === 1)
    yield* gives(scopesOf(store, signature, 100, { perScope: 1, placed }), others)
  }),

  "suspects are skipped, given alone, or like any other": withStore(function* (store) {
    const [scope, signature] = [randomUUID(), newSignature()]
    const create = (runId: string, priority: number) => createRun({ scope, signature, runId, priority })
    yield* Effect.all([create("s1", 5), create("s2", 3), create("s3", 1)])
    yield* suspect(store, signature, SwarmStore.suspectClaims - 1)
    yield* create("claimed less", 7)
    yield* suspect(store, signature, 1)
    yield* Effect.all([create("a", 8), create("b", 4), create("c", 2), create("d", 0), create("e", -1)])
    yield* gives(idsOf(store, signature, 9, { suspects: "alone" }), ["s1"])
    yield* gives(idsOf(store, signature, 3, { suspects: "skip" }), ["a", "claimed less", "b"])
    yield* gives(idsOf(store, signature, 3), ["s2", "c", "s3"])
    yield* gives(idsOf(store, signature, 9, { suspects: "alone" }), ["d", "e"])
  }),

  "a suspect that is given alone keeps to turns and to perScope, and progress clears it": withStore(function* (store) {
    const { a, b, c, signature } = yield* threeScopes(store, [1, 1, 0])
    yield* suspect(store, signature)
    yield* createAll(2, { scope: c, signature })
    const placed = [[a, 2] as const, [b, 2] as const]
    yield* gives(scopesOf(store, signature, 0, { suspects: "alone" }), [])
    yield* gives(scopesOf(store, signature, 9, { suspects: "alone", perScope: 2, placed }), [c, c])
    const lease = newLease()
    const [head] = yield* store.claim([signature], lease, 9, { suspects: "alone", after: a })
    assert.equal(head?.scope, b)
    yield* store.commit(head, newCommit(lease.token, 1, { release: true }))
    yield* gives(scopesOf(store, signature, 9, { suspects: "skip" }), [b])
  }),

  "rival workers that take turns get every run once, and keep to their limits": withStore(function* (store) {
    const signature = newSignature()
    const runs = yield* Effect.all(times(5, () => createAll(8, { scope: randomUUID(), signature })))
    const rival = Effect.suspend(() => store.claim([signature], newLease(), 7, { perScope: 2 }))
    const taken = yield* Effect.all(Effect.replicate(rival, 6), { concurrency: 6 })
    for (const heads of taken) {
      assert.ok(heads.length <= 7)
      for (const { scope } of heads) assert.ok(heads.filter((head) => head.scope === scope).length <= 2)
    }
    const rest = yield* store.claim([signature], newLease(), 100)
    assert.deepEqual(uids([...taken.flat(), ...rest]).toSorted(), uids(runs.flat()).toSorted())
  }),

  "a quiet scope is served in the first round behind another's backlog": withStore(function* (store) {
    const signature = newSignature()
    yield* createAll(300, { scope: randomUUID(), signature })
    const quiet = yield* createRun({ signature, head: headUpdate({ wakeAt: past + 1 }) })
    assert.ok((yield* idsOf(store, signature, 2)).includes(quiet.runId))
  })
}
