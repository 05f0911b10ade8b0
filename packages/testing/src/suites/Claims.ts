import * as Effect from "effect/Effect"
import assert from "node:assert/strict"
import { randomUUID } from "node:crypto"
import {
  type Cases,
  createLeased,
  createRun,
  createStalled,
  eventually,
  fails,
  finished,
  gives,
  has,
  headUpdate,
  minute,
  newCommit,
  newLease,
  newRequest,
  newSignature,
  oddStrings,
  past,
  type Store,
  suspended,
  times,
  uids,
  untouched,
  withStore
} from "./Fixtures.ts"

const claimed = (store: Store, signature: string, lease = newLease(), limit = 100) =>
  Effect.map(store.claim([signature], lease, limit), uids)

const some = (found: ReadonlyArray<string>) => found.length > 0

export const claims: Cases = {
  "a claim leases a due run and gives its head": withStore(function* (store) {
    const run = yield* createRun()
    const lease = newLease()
    const heads = yield* store.claim([run.signature], lease, 5)
    assert.deepEqual(
      heads.map((head) => ({ ...head, lease: head.lease?.token })),
      [{ ...run, ...headUpdate(), ...untouched, sequence: 1, claims: 1, lease: lease.token }]
    )
    yield* fails(store.acquire(run, newLease()), "LeaseHeld")
    yield* store.commit(run, newCommit(lease.token, 1))
  }),

  "only runs with a passed time or a request, and no live lease, are due": withStore(function* (store) {
    const signature = newSignature()
    const later = headUpdate({ wakeAt: Date.now() + 1000 * minute })
    yield* createRun({ signature, head: suspended })
    yield* createRun({ signature, head: later })
    yield* createRun({ signature, head: finished })
    yield* store.send((yield* createLeased({ signature })).run, newRequest())
    yield* createStalled({ signature, head: suspended })
    const asked = [yield* createRun({ signature, head: suspended }), yield* createRun({ signature, head: later })]
    for (const run of asked) yield* store.send(run, newRequest())
    const due = [...asked, yield* createRun({ signature }), (yield* createStalled({ signature })).run]
    assert.deepEqual((yield* claimed(store, signature)).toSorted(), uids(due).toSorted())
    yield* gives(claimed(store, signature), [])
  }),

  "a run becomes due when its time comes": withStore(function* (store) {
    const { run, token } = yield* createLeased({ head: suspended })
    yield* store.commit(run, newCommit(token, 1, { head: headUpdate({ wakeAt: Date.now() + 100 }), release: true }))
    yield* gives(eventually(claimed(store, run.signature), some), [run.uid])
  }),

  "a run is no longer due once its request is consumed": withStore(function* (store) {
    const { run, token } = yield* createLeased({ head: suspended })
    const request = newRequest()
    yield* store.send(run, request)
    yield* store.commit(run, newCommit(token, 1, { head: suspended, consumed: [request.id], release: true }))
    yield* gives(claimed(store, run.signature), [])
  }),

  "within a scope the longest due go first, across signatures, up to the limit": withStore(function* (store) {
    const [scope, odd, even] = [randomUUID(), newSignature(), newSignature()]
    for (const age of [2, 5, 1, 4, 6, 3]) {
      yield* createRun({
        scope,
        runId: `${age}`,
        signature: age % 2 ? odd : even,
        head: headUpdate({ wakeAt: past - age })
      })
    }
    const next = Effect.map(
      Effect.suspend(() => store.claim([odd, even, odd], newLease(), 3)),
      (heads) => heads.map((head) => head.runId)
    )
    yield* gives(next, ["6", "5", "4"])
    yield* gives(next, ["3", "2", "1"])
  }),

  "a claim takes only its own signatures, whatever they hold": withStore(function* (store) {
    const own = randomUUID()
    const runs = yield* Effect.forEach(oddStrings, (odd) => createRun({ signature: JSON.stringify([own, odd]) }))
    yield* gives(store.claim([], newLease(), 10), [])
    for (const run of runs) yield* gives(claimed(store, run.signature), [run.uid])
    const listed = (yield* store.signatures).filter((signature) => signature.includes(own))
    assert.deepEqual(listed.toSorted(), runs.map((run) => run.signature).toSorted())
  }),

  "signatures name every unfinished run's once, due or not": withStore(function* (store) {
    const { run } = yield* createLeased()
    yield* createRun({ signature: run.signature })
    const { token, ...ending } = yield* createLeased({ signature: run.signature })
    yield* store.commit(ending.run, newCommit(token, 1, { head: finished }))
    const waiting = yield* createRun({ head: suspended })
    const all = yield* store.signatures
    for (const { signature } of [run, waiting]) assert.equal(all.filter((found) => found === signature).length, 1)
  }),

  "a commit's signature replaces the head's, and the run is claimed only under it": withStore(function* (store) {
    const stays = yield* createRun({ head: suspended })
    const { run, token } = yield* createLeased({ signature: stays.signature })
    const signature = newSignature()
    yield* store.commit(run, newCommit(token, 1, { signature }))
    yield* store.commit(run, newCommit(token, 2, { release: true }))
    yield* has(store.head(run), { ...run, signature, sequence: 3 })
    yield* has(store.head(stays), stays)
    const all = yield* store.signatures
    for (const each of [signature, stays.signature]) assert.equal(all.filter((found) => found === each).length, 1)
    yield* store.send(stays, newRequest())
    yield* gives(claimed(store, stays.signature), [stays.uid])
    yield* gives(claimed(store, signature), [run.uid])
  }),

  "a new signature holds when nothing else changes, with no events, and more than once": withStore(function* (store) {
    // Its lease has run out, so the commits leave the time at which it is due alone.
    const { run, token } = yield* createStalled({ runId: '\ud800","signature":"\\' })
    const signatures = oddStrings.map((odd) => JSON.stringify([run.uid, odd]))
    const last = JSON.stringify(run.uid)
    for (const signature of [...signatures, last, last]) {
      yield* store.commit(run, newCommit(token, 1, { events: [], signature }))
      yield* has(store.head(run), { ...run, signature })
    }
    yield* gives(store.claim([run.signature, ...signatures], newLease(), 10), [])
    assert.ok((yield* store.signatures).includes(last))
    yield* gives(claimed(store, last), [run.uid])
  }),

  "a commit that is refused or repeated leaves the signature alone": withStore(function* (store) {
    const { run, token } = yield* createLeased()
    const [first, second, refused] = [newSignature(), newSignature(), newSignature()]
    const repeated = newCommit(token, 1, { signature: first })
    yield* store.commit(run, repeated)
    yield* store.commit(run, newCommit(token, 2, { signature: second }))
    yield* store.commit(run, repeated)
    yield* fails(store.commit(run, newCommit(newLease().token, 3, { signature: refused })), "LeaseLost")
    yield* fails(store.commit(run, newCommit(token, 4, { signature: refused })), "LeaseLost")
    yield* store.release(run, token)
    yield* has(store.head(run), { signature: second, sequence: 3 })
    yield* gives(store.claim([run.signature, first, refused], newLease(), 10), [])
    yield* gives(claimed(store, second), [run.uid])
  }),

  "a commit can replace the signature as it finishes the run": withStore(function* (store) {
    const { run, token } = yield* createLeased()
    const signature = newSignature()
    yield* store.commit(run, newCommit(token, 1, { head: finished, signature }))
    yield* has(store.head(run), { signature, status: "completed" })
    yield* gives(store.claim([run.signature, signature], newLease(), 10), [])
  }),

  "a commit with no events and no requests still says when the run is due": withStore(function* (store) {
    const { run, token } = yield* createLeased()
    const later = headUpdate({ wakeAt: Date.now() + 1000 * minute, updatedAt: past + 1, summary: "[1]" })
    yield* store.commit(run, newCommit(token, 1, { events: [], head: later }))
    yield* store.release(run, token)
    yield* has(store.head(run), { ...later, sequence: 1, lease: null })
    yield* gives(claimed(store, run.signature), [])
    const lease = newLease()
    const wakeAt = Date.now() + 100
    yield* store.acquire(run, lease)
    yield* store.commit(run, newCommit(lease.token, 1, { events: [], head: headUpdate({ wakeAt }) }))
    yield* store.release(run, lease.token)
    yield* gives(eventually(claimed(store, run.signature), some), [run.uid])
  }),

  "a commit with no events and no requests clears a claim's delay only with progress": withStore(function* (store) {
    for (const progress of [false, true]) {
      const run = yield* createRun()
      const lease = newLease()
      yield* gives(claimed(store, run.signature, lease), [run.uid])
      yield* store.commit(run, newCommit(lease.token, 1, { events: [], progress }))
      yield* store.release(run, lease.token)
      yield* gives(claimed(store, run.signature), progress ? [run.uid] : [])
    }
  }),

  "rival workers never claim the same run": withStore(function* (store) {
    const signature = newSignature()
    const runs = yield* Effect.all(times(40, () => createRun({ signature })))
    const taken = yield* Effect.all(
      times(8, () => claimed(store, signature, newLease(), 6)),
      { concurrency: 8 }
    )
    const rest = yield* claimed(store, signature)
    assert.deepEqual([...taken.flat(), ...rest].toSorted(), uids(runs).toSorted())
  }),

  "a claim without progress keeps the next one off, but not an acquirer": withStore(function* (store) {
    const run = yield* createRun()
    const lease = newLease()
    yield* claimed(store, run.signature, lease)
    yield* store.commit(run, newCommit(lease.token, 1, { progress: false, release: true }))
    yield* store.send(run, newRequest())
    yield* gives(claimed(store, run.signature), [])
    yield* store.acquire(run, lease)
    yield* store.commit(run, newCommit(lease.token, 2, { progress: true, release: true }))
    yield* gives(claimed(store, run.signature), [run.uid])
  }),

  "a head counts its claims until a commit has progress, and no acquire": withStore(function* (store) {
    const run = yield* createRun()
    for (const count of [1, 2, 3]) {
      const [head] = yield* eventually(store.claim([run.signature], newLease(1), 1), (heads) => heads.length > 0)
      assert.equal(head?.claims, count)
    }
    const lease = newLease()
    yield* Effect.sleep(10)
    yield* has(store.acquire(run, lease), { claims: 3 })
    yield* store.commit(run, newCommit(lease.token, 1, { progress: false }))
    yield* has(store.head(run), { claims: 3 })
    yield* store.commit(run, newCommit(lease.token, 2))
    yield* has(store.head(run), { claims: 0 })
  }),

  "the delay doubles with each claim, and progress starts it afresh": withStore(function* (store) {
    const run = yield* createRun()
    const lease = newLease(2)
    const start = performance.now()
    for (let count = 0; count < 9; count++) yield* eventually(claimed(store, run.signature, lease), some)
    // The eight delays add up to 510 ms, and each may lose a millisecond to rounding.
    assert.ok(performance.now() - start >= 500, "the claims came too soon")
    yield* store.commit(run, newCommit(lease.token, 1, { release: true }))
    yield* gives(claimed(store, run.signature, newLease(100)), [run.uid])
    // Without a fresh start this would take 51 seconds.
    yield* eventually(claimed(store, run.signature), some)
  })
}
