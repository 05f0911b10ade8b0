import * as Effect from "effect/Effect"
import assert from "node:assert/strict"
import {
  type Cases,
  createLeased,
  createRun,
  createStalled,
  event,
  fails,
  has,
  headUpdate,
  minute,
  newCommit,
  newLease,
  newRequest,
  race,
  times,
  untouched,
  withStore
} from "./Fixtures.ts"

export const leases: Cases = {
  "acquiring gives the head as it then is": withStore(function* (store) {
    const run = yield* createRun({ events: [event(1), event(2)] })
    yield* store.send(run, newRequest())
    const lease = newLease()
    const head = yield* store.acquire(run, lease)
    assert.deepEqual(
      { ...head, lease: null },
      { ...run, ...headUpdate(), ...untouched, sequence: 2, hasRequests: true }
    )
    assert.equal(head.lease?.token, lease.token)
    assert.ok(head.lease.expiresIn > minute / 2 && head.lease.expiresIn <= minute)
    yield* store.commit(run, newCommit(lease.token, 2))
  }),

  "a live lease keeps others out, and says for how long": withStore(function* (store) {
    const { run, token } = yield* createLeased()
    const error = yield* fails(store.acquire(run, newLease(10)), "LeaseHeld", { scope: run.scope, runId: run.runId })
    assert.ok(error._tag === "LeaseHeld" && error.expiresIn > minute / 2 && error.expiresIn <= minute)
    yield* store.commit(run, newCommit(token, 1))
  }),

  "acquiring can be repeated with the same token": withStore(function* (store) {
    const run = yield* createRun()
    const lease = newLease()
    yield* store.acquire(run, lease)
    assert.equal((yield* store.acquire(run, lease)).lease?.token, lease.token)
  }),

  "of rivals for a free or an expired lease, one wins": withStore(function* (store) {
    for (const run of [yield* createRun(), (yield* createStalled()).run]) {
      const rivals = times(8, () => newLease())
      const outcomes = yield* race(rivals.map((lease) => store.acquire(run, lease)))
      assert.deepEqual(outcomes.toSorted(), [...times(7, () => "LeaseHeld"), "ok"])
      assert.equal((yield* store.head(run)).lease?.token, rivals[outcomes.indexOf("ok")]?.token)
    }
  }),

  "a stalled holder that nobody replaced still commits and renews": withStore(function* (store) {
    const { run, token } = yield* createStalled()
    yield* has(store.head(run), { lease: null })
    yield* store.commit(run, newCommit(token, 1))
    yield* store.renew(run, { token, ttl: minute })
    yield* fails(store.acquire(run, newLease()), "LeaseHeld")
  }),

  "a stalled holder that was replaced can't commit, renew or release": withStore(function* (store) {
    const { lease, run, token } = yield* createStalled()
    const next = newLease()
    yield* store.acquire(run, next)
    yield* fails(store.commit(run, newCommit(token, 1)), "LeaseLost")
    yield* fails(store.renew(run, lease), "LeaseLost")
    yield* store.release(run, token)
    assert.equal((yield* store.head(run)).lease?.token, next.token)
  }),

  "a takeover that races a stalled holder's commit sees it or stops it": withStore(function* (store) {
    for (const { run, token } of yield* Effect.all(
      times(10, () => createStalled()),
      { concurrency: 10 }
    )) {
      const [[outcome], head] = yield* Effect.all(
        [race([store.commit(run, newCommit(token, 1))]), store.acquire(run, newLease())],
        { concurrency: 2 }
      )
      assert.equal(outcome, head.sequence === 2 ? "ok" : "LeaseLost")
      yield* has(store.head(run), { sequence: head.sequence })
    }
  }),

  "a renewal counts from now": withStore(function* (store) {
    const { run, token } = yield* createLeased()
    yield* store.renew(run, { token, ttl: 10 * minute })
    const { lease } = yield* store.head(run)
    assert.ok(lease !== null && lease.expiresIn > 9 * minute && lease.expiresIn <= 10 * minute)
  }),

  "a released lease is free at once, and its token is dead": withStore(function* (store) {
    const { lease, run, token } = yield* createLeased()
    yield* store.release(run, token)
    yield* store.release(run, token)
    yield* has(store.head(run), { ...headUpdate(), lease: null })
    yield* fails(store.renew(run, lease), "LeaseLost")
    yield* fails(store.commit(run, newCommit(token, 1)), "LeaseLost")
    yield* store.acquire(run, newLease())
  })
}
