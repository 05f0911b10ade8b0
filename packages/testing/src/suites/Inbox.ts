import * as Effect from "effect/Effect"
import assert from "node:assert/strict"
import {
  type Cases,
  createLeased,
  createRun,
  finished,
  gives,
  has,
  headUpdate,
  newCommit,
  newLease,
  newRequest,
  suspended,
  times,
  uids,
  withStore
} from "./Fixtures.ts"

export const inbox: Cases = {
  "requests wait oldest first, in their own run's inbox": withStore(function* (store) {
    const [run, other] = [yield* createRun(), yield* createRun()]
    const requests = ["z", "10", "9", "A", "a", "constructor", "-".repeat(64)].map((id) => ({ id, data: "{}" }))
    for (const request of requests) yield* store.send(run, request)
    yield* gives(store.inbox(run), requests)
    yield* has(store.head(run), { ...headUpdate(), hasRequests: true, sequence: 1 })
    yield* gives(store.inbox(other), [])
    yield* store.send(other, { id: "z", data: "1" })
    yield* gives(store.inbox(other), [{ id: "z", data: "1" }])
  }),

  "inboxes that are read at once each give their own requests": withStore(function* (store) {
    const [one, empty, two] = [yield* createRun(), yield* createRun(), yield* createRun()]
    const [a, b, c] = [newRequest(1), newRequest(2), newRequest(3)]
    yield* Effect.all([store.send(two, a), store.send(one, b), store.send(two, c)])
    const read = (run: typeof one) => Effect.catchTag(store.inbox(run), "RunNotFound", () => Effect.succeed("none"))
    const all = Effect.forEach([one, { ...one, uid: two.uid }, empty, two, one], read, { concurrency: "unbounded" })
    yield* gives(all, [[b], "none", [], [a, c], [b]])
  }),

  "a read ends exactly with the request that overfills its room, counted as JavaScript does": withStore(
    function* (store) {
      const { run, token } = yield* createLeased()
      yield* gives(store.inbox(run, 0), [])
      const requests = ["abcdefgh", "界".repeat(8), "🐝".repeat(4), "é".repeat(8), "last one"].map(newRequest)
      for (const request of requests) yield* store.send(run, request)
      const rooms = [0, 9, 10, 19, 20, 29, 30, 39, 40, 50, Infinity]
      const pages = Effect.forEach(rooms, (room) => store.inbox(run, room), { concurrency: "unbounded" })
      yield* gives(
        pages,
        rooms.map((room) => requests.slice(0, Math.floor(room / 10) + 1))
      )
      const taken = requests.filter((_, at) => at % 2 === 0)
      yield* store.commit(run, newCommit(token, 1, { consumed: taken.map(({ id }) => id) }))
      for (const request of requests) yield* store.send(run, request)
      yield* gives(
        store.inbox(run, 20),
        [1, 3, 0].flatMap((at) => requests[at] ?? [])
      )
    }
  ),

  "a request sent twice waits once, as it was first sent": withStore(function* (store) {
    const run = yield* createRun()
    const [first, second] = [newRequest(1), newRequest(2)]
    yield* Effect.all(
      times(4, () => store.send(run, first)),
      { concurrency: 4 }
    )
    yield* store.send(run, second)
    yield* store.send(run, { ...first, data: "3" })
    yield* gives(store.inbox(run), [first, second])
  }),

  "a commit consumes only the ids that it names, which may then be sent again": withStore(function* (store) {
    const { run, token } = yield* createLeased()
    const [a, b, c] = [newRequest(), newRequest(), newRequest()]
    for (const request of [a, b, c]) yield* store.send(run, request)
    yield* store.commit(run, newCommit(token, 1, { consumed: [c.id, "unknown", a.id] }))
    yield* has(store.head(run), { hasRequests: true })
    yield* store.send(run, a)
    yield* gives(store.inbox(run), [b, a])
    yield* store.commit(run, newCommit(token, 2, { consumed: [a.id, b.id] }))
    yield* has(store.head(run), { hasRequests: false })
  }),

  "no request is lost among concurrent senders": withStore(function* (store) {
    const run = yield* createRun()
    const requests = times(30, newRequest)
    yield* Effect.forEach(requests, (request) => store.send(run, request), { concurrency: "unbounded" })
    assert.deepEqual(new Set(yield* store.inbox(run)), new Set(requests))
  }),

  "a request that arrives as the run suspends leaves it due": withStore(function* (store) {
    for (let round = 0; round < 20; round++) {
      const { run, token } = yield* createLeased()
      const [old, late] = [newRequest(), newRequest()]
      yield* store.send(run, old)
      const suspend = store.commit(run, newCommit(token, 1, { head: suspended, consumed: [old.id], release: true }))
      const calls = [suspend, store.send(run, late)]
      yield* Effect.all(round % 2 ? calls : calls.toReversed(), { concurrency: 2 })
      yield* gives(store.inbox(run), [late])
      assert.deepEqual(uids(yield* store.claim([run.signature], newLease(), 1)), [run.uid])
    }
  }),

  "a request that arrives as the run finishes is refused or cleared": withStore(function* (store) {
    for (let round = 0; round < 20; round++) {
      const { run, token } = yield* createLeased()
      const send = Effect.catchTag(store.send(run, newRequest()), "RunFinished", () => Effect.void)
      const calls = [store.commit(run, newCommit(token, 1, { head: finished })), send]
      yield* Effect.all(round % 2 ? calls : calls.toReversed(), { concurrency: 2 })
      yield* gives(store.inbox(run), [])
      yield* has(store.head(run), { status: "completed", hasRequests: false })
    }
  })
}
