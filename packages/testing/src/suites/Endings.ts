import * as Effect from "effect/Effect"
import assert from "node:assert/strict"
import { randomUUID } from "node:crypto"
import {
  type Cases,
  createLeased,
  createRun,
  fails,
  finished,
  gives,
  has,
  headUpdate,
  minute,
  newCommit,
  newLease,
  newRequest,
  past,
  uids,
  withStore
} from "./Fixtures.ts"

const ending = headUpdate({ status: "cancelled" })

export const endings: Cases = {
  "an ending run takes no requests, and keeps its lease until it settles": withStore(function* (store) {
    const { lease, run, token } = yield* createLeased()
    yield* store.send(run, newRequest())
    yield* store.commit(run, newCommit(token, 1, { head: ending }))
    yield* has(store.head(run), { ...ending, hasRequests: false })
    yield* gives(store.inbox(run), [])
    yield* fails(store.send(run, newRequest()), "RunFinished", { status: "cancelled" })
    yield* fails(store.acquire(run, newLease()), "LeaseHeld")
    yield* store.renew(run, lease)
    yield* store.commit(run, newCommit(token, 2, { head: ending }))
    const settled = { ...ending, wakeAt: null }
    yield* store.commit(run, newCommit(token, 3, { head: settled }))
    yield* has(store.head(run), { ...settled, lease: null, sequence: 4 })
    yield* fails(store.acquire(run, lease), "RunFinished", { status: "cancelled" })
    yield* store.delete(run)
  }),

  "an ending run is claimed when its time has come, and can be acquired before": withStore(function* (store) {
    const { run, token } = yield* createLeased()
    const claimed = Effect.map(store.claim([run.signature], { token, ttl: minute }, 9), uids)
    const later = { ...ending, wakeAt: Date.now() + 1000 * minute }
    yield* store.send(run, newRequest())
    yield* store.commit(run, newCommit(token, 1, { head: later, release: true }))
    assert.ok((yield* store.signatures).includes(run.signature))
    yield* gives(claimed, [])
    const lease = newLease()
    yield* has(store.acquire(run, lease), later)
    yield* store.commit(run, newCommit(lease.token, 2, { head: ending, release: true }))
    yield* gives(claimed, [run.uid])
  }),

  "a run can be created ending, with or without a lease": withStore(function* (store) {
    const { run, token } = yield* createLeased({ head: ending })
    const free = yield* createRun({ head: ending, signature: run.signature })
    yield* gives(Effect.map(store.claim([run.signature], newLease(), 9), uids), [free.uid])
    yield* store.commit(run, newCommit(token, 1, { head: finished }))
  }),

  "an ending run can't be removed, and doesn't count against a prune's limit": withStore(function* (store) {
    const scope = randomUUID()
    const old = { ...ending, updatedAt: past - 9 }
    const { run, token } = yield* createLeased({ scope })
    yield* store.commit(run, newCommit(token, 1, { head: old }))
    const created = yield* createRun({ scope, head: old })
    const settled = yield* createRun({ scope, head: finished })
    const prune = store.prune({ scope, before: past + 1, limit: 1 })
    yield* gives(prune, 1)
    yield* fails(store.head(settled), "RunNotFound")
    yield* gives(prune, 0)
    for (const each of [run, created]) yield* fails(store.delete(each), "RunNotFinished")
    yield* store.commit(run, newCommit(token, 2, { events: [], head: { ...old, wakeAt: null } }))
    yield* gives(prune, 1)
  })
}
