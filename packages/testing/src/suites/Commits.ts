import * as Effect from "effect/Effect"
import assert from "node:assert/strict"
import { randomUUID } from "node:crypto"
import {
  type Cases,
  createLeased,
  createRun,
  createStalled,
  event,
  fails,
  finished,
  gives,
  has,
  headUpdate,
  journal,
  newCommit,
  newLease,
  newRequest,
  past,
  race,
  suspended,
  times,
  withStore
} from "./Fixtures.ts"

export const commits: Cases = {
  "a commit appends its events, replaces the head and keeps the lease": withStore(function* (store) {
    const { run, token } = yield* createLeased()
    const head = headUpdate({ status: "suspended", updatedAt: past + 5, wakeAt: null, attention: true, summary: "[2]" })
    yield* store.commit(run, newCommit(token, 1, { events: [event("a"), event("b")], head }))
    yield* has(store.head(run), { ...run, ...head, sequence: 3 })
    yield* store.commit(run, newCommit(token, 3))
    yield* has(store.head(run), { ...headUpdate(), sequence: 4 })
    yield* gives(journal(run), ['"first"', '"a"', '"b"', "4"])
  }),

  "each field of the head can change on its own": withStore(function* (store) {
    const { run, token } = yield* createLeased()
    const changes = [{ summary: "1" }, { updatedAt: past + 1 }, { attention: true }, { wakeAt: 0 }, { wakeAt: null }]
    let head = headUpdate()
    for (const [index, change] of [...changes, { status: "suspended" as const }].entries()) {
      head = { ...head, ...change }
      yield* store.commit(run, newCommit(token, index + 1, { head }))
      yield* has(store.head(run), head)
    }
  }),

  "a wrong token or sequence changes nothing": withStore(function* (store) {
    const { run, token } = yield* createLeased({ events: [event(1), event(2)] })
    const request = newRequest()
    yield* store.send(run, request)
    const changes = { head: finished, consumed: [request.id], release: true }
    for (const [writer, after] of [
      [randomUUID(), 2],
      [token, 1],
      [token, 3]
    ] as const) {
      yield* fails(store.commit(run, newCommit(writer, after, changes)), "LeaseLost", { runId: run.runId })
      yield* fails(store.commit(run, newCommit(writer, after, { events: [], consumed: [request.id] })), "LeaseLost")
    }
    yield* has(store.head(run), { status: "running", sequence: 2 })
    yield* gives(store.inbox(run), [request])
    yield* store.commit(run, newCommit(token, 2))
  }),

  "a run without a lease takes no commit": withStore(function* (store) {
    yield* fails(store.commit(yield* createRun(), newCommit(randomUUID(), 1)), "LeaseLost")
  }),

  "a commit can release the lease": withStore(function* (store) {
    const { run, token } = yield* createLeased()
    yield* store.commit(run, newCommit(token, 1, { release: true }))
    yield* has(store.head(run), { lease: null, sequence: 2 })
    yield* fails(store.commit(run, newCommit(token, 2)), "LeaseLost")
  }),

  "finishing releases the lease, empties the inbox and is final": withStore(function* (store) {
    for (const status of ["completed", "partial", "cancelled"] as const) {
      const { lease, run, token } = yield* createLeased()
      yield* store.send(run, newRequest())
      yield* store.commit(run, newCommit(token, 1, { head: headUpdate({ status, wakeAt: null }) }))
      yield* has(store.head(run), { status, lease: null, hasRequests: false })
      yield* gives(store.inbox(run), [])
      yield* fails(store.commit(run, newCommit(token, 2)), "LeaseLost")
      yield* fails(store.renew(run, lease), "LeaseLost")
      yield* fails(store.acquire(run, lease), "RunFinished", { status })
      yield* fails(store.send(run, newRequest()), "RunFinished", { status })
      yield* gives(store.claim([run.signature], lease, 1), [])
    }
  }),

  "a repeat writes nothing, even after later commits": withStore(function* (store) {
    const { run, token } = yield* createLeased()
    const request = newRequest()
    const first = newCommit(token, 1, { events: times(300, (index) => event(index)), consumed: [request.id] })
    yield* store.commit(run, first)
    yield* store.commit(run, first)
    yield* store.commit(run, newCommit(token, 301, { head: suspended }))
    yield* store.send(run, request)
    yield* store.commit(run, first)
    yield* has(store.head(run), { status: "suspended", sequence: 302, hasRequests: true })
    yield* fails(store.commit(run, newCommit(token, 2)), "LeaseLost")
    yield* fails(store.commit(run, newCommit(token, 129)), "LeaseLost")
  }),

  "a repeat succeeds after a release, a takeover and the run's end": withStore(function* (store) {
    const { run, token } = yield* createLeased()
    const releasing = newCommit(token, 1, { release: true })
    yield* store.commit(run, releasing)
    yield* store.commit(run, releasing)
    const next = newLease()
    yield* store.acquire(run, next)
    yield* store.commit(run, releasing)
    assert.equal((yield* store.head(run)).lease?.token, next.token)
    const finishing = newCommit(next.token, 2, { head: finished })
    yield* store.commit(run, finishing)
    yield* store.commit(run, finishing)
    yield* store.commit(run, releasing)
    yield* has(store.head(run), { status: "completed", sequence: 3 })
  }),

  "a successor's commit is not mistaken for one that never arrived": withStore(function* (store) {
    const { run, token } = yield* createStalled()
    const next = newLease()
    yield* store.acquire(run, next)
    yield* store.commit(run, newCommit(next.token, 1))
    yield* fails(store.commit(run, newCommit(token, 1)), "LeaseLost")
  }),

  "a repeat that overlaps the first call is stored once": withStore(function* (store) {
    const { run, token } = yield* createLeased()
    yield* gives(
      race(times(6, () => store.commit(run, newCommit(token, 1, { release: true })))),
      times(6, () => "ok")
    )
    yield* gives(journal(run), ['"first"', "2"])
  }),

  "a commit without events consumes requests, and is not mistaken for the next": withStore(function* (store) {
    const { run, token } = yield* createLeased()
    const request = newRequest()
    yield* store.send(run, request)
    const empty = newCommit(token, 1, { events: [], consumed: [request.id] })
    yield* store.commit(run, empty)
    yield* store.commit(run, empty)
    yield* has(store.head(run), { sequence: 1, hasRequests: false })
    yield* store.commit(run, newCommit(token, 1))
    yield* gives(journal(run), ['"first"', "2"])
  }),

  "an interrupted commit is stored whole or not at all, and can be repeated": withStore(function* (store) {
    const { run, token } = yield* createLeased()
    const events = times(500, (index) => event(index))
    for (let round = 0; round < 5; round++) {
      const after = 1 + round * events.length
      yield* Effect.timeoutOption(store.commit(run, newCommit(token, after, { events })), round)
      assert.ok([after, after + events.length].includes((yield* journal(run, 5000)).length))
      yield* store.commit(run, newCommit(token, after, { events }))
    }
    yield* has(store.head(run), { sequence: 2501 })
  })
}
