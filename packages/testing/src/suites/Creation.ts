import * as Effect from "effect/Effect"
import assert from "node:assert/strict"
import { randomUUID } from "node:crypto"
import {
  type Cases,
  createLeased,
  createRun,
  event,
  fails,
  finished,
  gives,
  has,
  headUpdate,
  journal,
  minute,
  newCommit,
  newCreation,
  newLease,
  newRequest,
  newUid,
  oddStrings,
  past,
  race,
  suspended,
  times,
  untouched,
  withStore
} from "./Fixtures.ts"

export const creation: Cases = {
  "outside a transaction there is none to join, and calls work as ever": withStore(function* (store) {
    const [isJoined, run] = yield* store.joinTransaction((joined) => Effect.zip(Effect.succeed(joined), createRun()))
    assert.equal(isJoined, false)
    yield* has(store.head(run), run)
  }),

  "a new run has the head and the events that it was given": withStore(function* (store) {
    const head = headUpdate({
      status: "suspended",
      updatedAt: past + 2,
      wakeAt: 8.64e15,
      attention: true,
      approvals: true,
      summary: "[1]"
    })
    const run = yield* createRun({
      head,
      priority: -7,
      queue: { key: randomUUID(), concurrency: 3 },
      events: [event("a"), event("b")]
    })
    yield* gives(store.head(run), { ...run, ...head, ...untouched, sequence: 2 })
    yield* gives(journal(run), ['"a"', '"b"'])
  }),

  "a run created with a lease is held by that token": withStore(function* (store) {
    const { run, token } = yield* createLeased()
    const { lease } = yield* store.head(run)
    assert.equal(lease?.token, token)
    assert.ok(lease.expiresIn > minute / 2 && lease.expiresIn <= minute)
  }),

  "a run created finished gets no lease": withStore(function* (store) {
    const { run, token } = yield* createLeased({ head: finished })
    yield* has(store.head(run), { status: "completed", lease: null })
    yield* fails(store.commit(run, newCommit(token, 1)), "LeaseLost")
  }),

  "an id that exists is refused, and its run is untouched": withStore(function* (store) {
    const run = yield* createRun()
    const key = { scope: run.scope, runId: run.runId }
    yield* fails(createRun({ ...key, events: [event("x"), event("y")] }), "RunExists", key)
    yield* has(store.head(run), { uid: run.uid, sequence: 1 })
    yield* gives(journal(run), ['"first"'])
  }),

  "repeating it writes nothing, even after the run has moved on": withStore(function* (store) {
    const lease = newLease()
    const first = newCreation({ lease })
    yield* store.create(first)
    yield* store.create(first)
    yield* store.commit(first.origin, newCommit(lease.token, 1, { head: suspended, release: true }))
    yield* store.create(first)
    yield* has(store.head(first.origin), { status: "suspended", sequence: 2, lease: null })
  }),

  "of rivals for one id, one wins": withStore(function* (store) {
    const key = { scope: randomUUID(), runId: "contested" }
    const rivals = times(8, (index) => newCreation({ ...key, events: [event(index)] }))
    const outcomes = yield* race(rivals.map(store.create))
    assert.deepEqual(outcomes.toSorted(), [...times(7, () => "RunExists"), "ok"])
    yield* gives(journal(yield* store.head(key)), [String(outcomes.indexOf("ok"))])
  }),

  "a repeat that overlaps the first call succeeds too": withStore(function* (store) {
    const same = newCreation()
    yield* gives(
      race(times(4, () => store.create(same))),
      times(4, () => "ok")
    )
    yield* gives(journal(same.origin), ['"first"'])
  }),

  "any string is a scope, a run id or a definition, and no two are confused": withStore(function* (store) {
    const own = randomUUID()
    const keys = [
      ...oddStrings.flatMap((odd) => [
        { scope: own, runId: odd, definition: odd },
        { scope: odd, runId: own, definition: odd }
      ]),
      ...[":", "/", "\u0000", '","', ""].flatMap((joint) => [
        { scope: `${own}x${joint}y`, runId: "z" },
        { scope: `${own}x`, runId: `y${joint}z` }
      ])
    ]
    for (const run of yield* Effect.forEach(keys, (key) => createRun(key))) yield* has(store.head(run), run)
  }),

  "an unknown run, or a known one under another scope or uid, is not found": withStore(function* (store) {
    const { lease, run, token } = yield* createLeased()
    yield* fails(store.head({ scope: run.scope, runId: "other" }), "RunNotFound")
    yield* fails(store.head({ scope: randomUUID(), runId: run.runId }), "RunNotFound")
    for (const wrong of [
      { ...run, runId: "other" },
      { ...run, scope: randomUUID() },
      { ...run, uid: newUid() }
    ]) {
      const key = { scope: wrong.scope, runId: wrong.runId }
      yield* fails(store.commit(wrong, newCommit(token, 1)), "RunNotFound", key)
      yield* fails(store.acquire(wrong, lease), "RunNotFound", key)
      yield* fails(store.renew(wrong, lease), "RunNotFound", key)
      yield* fails(store.events(wrong, 0, 10), "RunNotFound", key)
      yield* fails(store.bodies(wrong, [1]), "RunNotFound", key)
      yield* fails(store.send(wrong, newRequest()), "RunNotFound", key)
      yield* fails(store.inbox(wrong), "RunNotFound", key)
      yield* store.release(wrong, token)
    }
    assert.equal((yield* store.head(run)).lease?.token, token)
  })
}
