import * as Effect from "effect/Effect"
import assert from "node:assert/strict"
import { randomUUID } from "node:crypto"
import {
  assertBetween,
  type Cases,
  createLeased,
  createRun,
  createStalled,
  eventually,
  finished,
  gives,
  headUpdate,
  minute,
  newCommit,
  newLease,
  newRequest,
  oddStrings,
  sorted,
  type Store,
  suspended,
  withStore
} from "./Fixtures.ts"

const counts = (store: Store, scopes?: ReadonlyArray<string>) =>
  Effect.map(store.dueRuns(scopes), (rows) =>
    sorted(rows.map(({ count, definition, scope }) => ({ scope, definition, count })))
  )

export const dueRuns: Cases = {
  "the clock gives whole milliseconds, moves on, and decides what is due": withStore(function* (store) {
    const start = yield* store.now
    assert.ok(Number.isInteger(start))
    const run = yield* createRun({ head: headUpdate({ wakeAt: start + 50 }) })
    yield* eventually(store.dueRuns([run.scope]), (rows) => rows.length > 0)
    assertBetween(yield* store.now, start + 50, start + minute)
  }),

  "those that a claim could take are counted, by scope and definition": withStore(function* (store) {
    const [scope, other, queue] = [randomUUID(), randomUUID(), { key: randomUUID(), concurrency: 1 }]
    yield* createRun({ scope, head: headUpdate({ wakeAt: Date.now() + 1000 * minute }) })
    yield* createRun({ scope, head: finished })
    yield* createRun({ scope, kind: "schedule" })
    yield* createLeased({ scope, queue })
    yield* createRun({ scope, queue })
    const [asleep, delayed, lease] = [
      yield* createRun({ scope, head: suspended }),
      yield* createRun({ scope }),
      newLease()
    ]
    yield* store.claim([delayed.signature], lease, 1)
    yield* store.release(delayed, lease.token)
    yield* gives(counts(store, [scope]), [])

    yield* store.send(asleep, newRequest())
    yield* store.send(yield* createRun({ scope, queue }), newRequest())
    yield* createStalled({ scope })
    yield* createRun({ scope, definition: "ending", head: headUpdate({ status: "partial" }) })
    yield* createRun({ scope: other })
    const ours = [
      { scope, definition: "ending", count: 1 },
      { scope, definition: "suite", count: 3 }
    ]
    const both = sorted([...ours, { scope: other, definition: "suite", count: 1 }])
    yield* gives(counts(store, [scope]), ours)
    yield* gives(counts(store, [scope, other, scope]), both)
    yield* gives(counts(store, []), [])
    assert.deepEqual(
      (yield* counts(store)).filter((row) => row.scope === scope || row.scope === other),
      both
    )
  }),

  "a run's age counts from when it became due, by the store's clock": withStore(function* (store) {
    const [scope, queue] = [randomUUID(), { key: randomUUID(), concurrency: 1 }]
    const start = yield* store.now
    yield* createRun({ scope, definition: "created", createdAt: start })
    const asked = yield* createRun({ scope, definition: "asked", head: suspended })
    const [ahead, stalled] = [yield* createLeased({ queue }), yield* createLeased({ scope, definition: "stalled" })]
    yield* createRun({ scope, definition: "admitted", queue })
    const [woken, delayed] = [yield* createLeased({ scope, definition: "woken" }), yield* createRun({ scope })]
    yield* Effect.sleep(100)

    const middle = yield* store.now
    yield* createRun({ scope, definition: "created", createdAt: middle })
    yield* store.send(asked, newRequest())
    yield* store.renew(stalled.run, { token: stalled.token, ttl: 1 })
    yield* store.commit(ahead.run, newCommit(ahead.token, 1, { head: finished }))
    yield* store.commit(woken.run, newCommit(woken.token, 1, { head: headUpdate({ wakeAt: middle }), release: true }))
    const lease = newLease(1)
    yield* store.claim([delayed.signature], lease, 1)
    yield* store.release(delayed, lease.token)
    yield* Effect.sleep(50)
    yield* store.send(asked, newRequest())

    const [rows, end] = [yield* store.dueRuns([scope]), yield* store.now]
    assert.equal(rows.length, 6)
    for (const { definition, oldestAge } of rows) {
      if (definition === "created") assertBetween(oldestAge, 140, end - start + 1)
      else assertBetween(oldestAge, 40, end - middle + 1)
    }
  }),

  "scopes and definitions may be any strings": withStore(function* (store) {
    const own = randomUUID()
    const rows = oddStrings.map((odd) => ({ scope: own + odd.slice(-900), definition: odd, count: 1 }))
    for (const { definition, scope } of rows) yield* createRun({ scope, definition })
    yield* gives(
      counts(
        store,
        rows.map(({ scope }) => scope)
      ),
      sorted(rows)
    )
  })
}
