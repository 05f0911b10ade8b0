import type { SwarmStore } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import assert from "node:assert/strict"
import { randomUUID } from "node:crypto"
import {
  type Cases,
  createRun,
  finished,
  gives,
  has,
  headUpdate,
  newCommit,
  newCreation,
  newLease,
  newRequest,
  newSignature,
  oddStrings,
  type RunOptions,
  sorted,
  type Store,
  suspended,
  times,
  withStore
} from "./Fixtures.ts"

type Run = SwarmStore.HeadOrigin

/** A queue of the case's own, whose runs share a scope and a signature. */
const newQueue = (store: Store) => {
  const [key, scope, signature] = [randomUUID(), randomUUID(), newSignature()]
  return {
    key,
    scope,
    add: (runId: string, concurrency = 1, options?: RunOptions) =>
      createRun({ scope, signature, runId, queue: { key, concurrency }, ...options }),
    claimed: Effect.map(
      Effect.suspend(() => store.claim([signature], newLease(), 100)),
      (heads) => heads.map((head) => head.runId).toSorted()
    ),
    admitted: Effect.map(store.list({ scope, status: "running", limit: 100 }), (heads) =>
      heads.flatMap((head) => (head.awaitsTurn ? [] : [head.runId])).toSorted()
    )
  }
}

/** Commits a head under whichever lease the run has, or a new one, and releases it. */
const leave = Effect.fnUntraced(function* (store: Store, run: Run, head = finished) {
  const { lease, sequence } = yield* store.head(run)
  const { token } = lease ?? newLease()
  if (!lease) yield* store.acquire(run, { ...newLease(), token })
  const commit = newCommit(token, sequence, { head, release: true })
  yield* store.commit(run, commit)
  return commit
})

export const queues: Cases = {
  "runs are admitted in the order of their creation, whatever their scope, priority or times": withStore(
    function* (store) {
      const { add, claimed } = newQueue(store)
      const runs = yield* Effect.forEach([..."abcd"], (runId, index) =>
        add(runId, 1, { scope: randomUUID(), definition: runId, priority: index, createdAt: 9 - index })
      )
      for (const run of runs) {
        yield* gives(claimed, [run.runId])
        yield* has(store.head(run), { ...run, awaitsTurn: false })
        yield* gives(claimed, [])
        yield* leave(store, run)
      }
    }
  ),

  "each waits until fewer than its own concurrency are admitted, and none overtakes": withStore(function* (store) {
    const { add, admitted } = newQueue(store)
    const [a, b, c] = [yield* add("a", 2), yield* add("b", 2), yield* add("c", 1)]
    yield* Effect.all([add("d", 3), add("e", 3), add("f", 3)])
    yield* gives(admitted, ["a", "b"])
    yield* leave(store, b)
    yield* gives(admitted, ["a"])
    yield* leave(store, a)
    yield* gives(admitted, ["c", "d", "e"])
    yield* leave(store, c)
    yield* gives(admitted, ["d", "e", "f"])
  }),

  "a suspended run keeps its place, and an ending one gives it up once": withStore(function* (store) {
    const { add, admitted } = newQueue(store)
    const [a] = yield* Effect.all([add("a"), add("b"), add("c")])
    yield* leave(store, a, suspended)
    yield* gives(admitted, [])
    const ending = yield* leave(store, a, headUpdate({ status: "partial" }))
    yield* gives(admitted, ["b"])
    yield* store.commit(a, ending)
    yield* leave(store, a, ending.head)
    yield* leave(store, a, { ...ending.head, wakeAt: null })
    yield* store.delete(a)
    yield* gives(admitted, ["b"])
  }),

  "a run that finishes before its turn frees no place, but lets those behind it by": withStore(function* (store) {
    const { add, admitted, claimed } = newQueue(store)
    const [, b, c] = yield* Effect.all([add("a"), add("b"), add("c"), add("d", 2), add("e", 2)])
    yield* leave(store, b, { ...finished, status: "cancelled" })
    yield* has(store.head(b), { awaitsTurn: false })
    yield* gives(admitted, ["a"])
    yield* leave(store, c, headUpdate({ status: "cancelled" }))
    yield* gives(admitted, ["a", "d"])
    yield* gives(claimed, ["a", "c", "d"])
  }),

  "a request makes a waiting run due, and it keeps its place": withStore(function* (store) {
    const { add, claimed } = newQueue(store)
    const [a, b] = yield* Effect.all([add("a"), add("b"), add("c")])
    yield* gives(claimed, ["a"])
    const [request, lease] = [newRequest(), newLease()]
    yield* store.send(b, request)
    const [head] = yield* store.claim([b.signature], lease, 9)
    assert.deepEqual([head?.runId, head?.awaitsTurn], ["b", true])
    yield* store.commit(b, newCommit(lease.token, 1, { consumed: [request.id], release: true }))
    yield* gives(claimed, [])
    yield* has(store.acquire(b, lease), { awaitsTurn: true })
    yield* leave(store, a)
    yield* has(store.head(b), { awaitsTurn: false })
    yield* gives(claimed, [])
    yield* store.release(b, lease.token)
    yield* gives(claimed, ["b"])
  }),

  "a lease gives no turn, and a turn makes no sleeping run due": withStore(function* (store) {
    const { add, claimed } = newQueue(store)
    const [a, b] = [yield* add("a"), yield* add("b", 1, { lease: newLease() })]
    yield* has(store.head(b), { awaitsTurn: true })
    yield* leave(store, b, suspended)
    yield* leave(store, a)
    yield* has(store.head(b), { awaitsTurn: false })
    yield* gives(claimed, [])
  }),

  "a run that is created finished, again, or in vain takes no place": withStore(function* (store) {
    const { add, key, scope } = newQueue(store)
    yield* has(store.head(yield* add("settled", 1, { head: finished })), { awaitsTurn: false })
    const creation = newCreation({ scope, runId: "a", queue: { key, concurrency: 1 } })
    yield* Effect.replicateEffect(store.create(creation), 2)
    yield* Effect.flip(add("a"))
    yield* has(store.head(yield* add("ending", 1, { head: headUpdate({ status: "partial" }) })), { awaitsTurn: false })
    yield* gives(store.queues([scope]), [{ key, scope, admitted: 1, waiting: 0 }])
    yield* leave(store, creation.origin)
    yield* gives(store.queues([scope]), [])
    yield* has(store.head(yield* add("b")), { awaitsTurn: false })
  }),

  "racing creators and finishers never overfill it, and strand no run": withStore(function* (store) {
    const { add, admitted, key, scope } = newQueue(store)
    const create = (round: number) => times(6, (index) => add(`${round}-${index}`, 3))
    yield* Effect.all(create(0), { concurrency: 6 })
    for (let round = 1, left = 6; left > 0; round++) {
      const running = yield* admitted
      assert.equal(running.length, 3)
      yield* gives(store.queues([scope]), [{ key, scope, admitted: 3, waiting: left - 3 }])
      const finishers = running.map((runId) => Effect.flatMap(store.head({ scope, runId }), (run) => leave(store, run)))
      // These rounds begin with nobody waiting.
      const creators = round % 2 === 0 && round < 9 ? create(round) : []
      yield* Effect.all([...finishers, ...creators], { concurrency: "unbounded" })
      left += creators.length - 3
    }
    yield* gives(store.queues([scope]), [])
  }),

  "any string is a key of its own, and queues are counted by scope": withStore(function* (store) {
    const [mine, theirs] = [randomUUID(), `${randomUUID()}\u0000\ud800`]
    const runs = yield* Effect.forEach([mine, theirs, theirs], (scope) =>
      Effect.forEach(oddStrings, (key) => createRun({ scope, queue: { key, concurrency: 2 } }))
    )
    const uses = (scope: string, waiting: number) => oddStrings.map((key) => ({ key, scope, admitted: 1, waiting }))
    const both = sorted([...uses(mine, 0), ...uses(theirs, 1)])
    const found = (scopes?: ReadonlyArray<string>) => Effect.map(store.queues(scopes), sorted)
    // The keys are not this case's own, so it leaves them empty.
    yield* Effect.addFinalizer(() => Effect.orDie(Effect.forEach(runs.flat(), (run) => leave(store, run))))
    for (const run of runs[2] ?? []) yield* has(store.head(run), { queue: run.queue, awaitsTurn: true })
    yield* gives(found([theirs]), sorted(uses(theirs, 1)))
    yield* gives(found([mine, theirs, mine]), both)
    yield* gives(found([]), [])
    assert.deepEqual(
      (yield* found()).filter(({ scope }) => scope === mine || scope === theirs),
      both
    )
  })
}
