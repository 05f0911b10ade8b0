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
  newCommit,
  newRequest,
  past,
  suspended,
  times,
  withStore
} from "./Fixtures.ts"

const finishedAt = (updatedAt: number) => ({ ...finished, updatedAt })

export const removal: Cases = {
  "prune takes the oldest finished runs of a scope, up to its limit and its time": withStore(function* (store) {
    const scope = randomUUID()
    const left = Effect.map(store.list({ scope, limit: 10 }), (heads) => heads.map((head) => head.runId).toSorted())
    for (const age of [2, 0, 3, 1]) {
      const { run, token } = yield* createLeased({ scope, runId: `${age}`, createdAt: past - 100 + age })
      yield* store.commit(run, newCommit(token, 1, { head: finishedAt(past - age) }))
    }
    yield* createRun({ scope, runId: "running", head: headUpdate({ updatedAt: past - 50 }) })
    yield* createRun({ scope, runId: "suspended", head: { ...suspended, updatedAt: past - 50 } })
    const other = yield* createRun({ head: finishedAt(past - 50) })
    yield* gives(store.prune({ scope, before: past, limit: 2 }), 2)
    yield* gives(left, ["0", "1", "running", "suspended"])
    yield* gives(store.prune({ scope, before: past, limit: 100 }), 1)
    yield* gives(store.prune({ scope, before: past, limit: 100 }), 0)
    yield* gives(left, ["0", "running", "suspended"])
    yield* store.head(other)
  }),

  "prune without a scope takes from all, and the empty scope is a scope": withStore(function* (store) {
    // No other case finishes a run this early.
    const query = { before: 1000, limit: 100 }
    yield* store.prune(query)
    const runs = yield* Effect.forEach(["", "a\u0000", "\ud800"], (scope) => createRun({ scope, head: finishedAt(5) }))
    yield* gives(store.prune({ ...query, scope: "" }), 1)
    yield* gives(store.prune(query), 2)
    for (const run of runs) yield* fails(store.head(run), "RunNotFound")
  }),

  "prune takes one definition's runs, however many of another's are older": withStore(function* (store) {
    const [scope, definition, other] = [randomUUID(), randomUUID(), randomUUID()]
    const older = times(300, () => createRun({ scope, definition: other, head: finishedAt(past - 9) }))
    yield* Effect.all(older, { concurrency: 50 })
    for (const age of [1, 3, 2]) yield* createRun({ scope, definition, runId: `${age}`, head: finishedAt(past - age) })
    yield* gives(store.prune({ scope, definition, before: past, limit: 2 }), 2)
    yield* has(store.head({ scope, runId: "1" }), { definition })
    yield* gives(store.prune({ definition, before: past, limit: 2 }), 1)
    yield* gives(store.prune({ scope, definition: "", before: past, limit: 2 }), 0)
    yield* gives(store.prune({ scope, definition: other, before: past, limit: 1000 }), 300)
  }),

  "rival prunes count each run once": withStore(function* (store) {
    const scope = randomUUID()
    yield* Effect.all(times(12, () => createRun({ scope, head: finished })))
    const prune = store.prune({ scope, before: past + 1, limit: 12 })
    const counts = yield* Effect.all(
      times(4, () => prune),
      { concurrency: 4 }
    )
    assert.equal(
      counts.reduce((sum, count) => sum + count),
      12
    )
  }),

  "delete removes a finished run, and refuses any other": withStore(function* (store) {
    const run = yield* createRun({ head: finished })
    const key = { scope: run.scope, runId: run.runId }
    yield* store.delete(key)
    yield* fails(store.head(key), "RunNotFound")
    yield* fails(store.delete(key), "RunNotFound", key)
    yield* gives(store.list({ scope: run.scope, limit: 1 }), [])
    for (const head of [headUpdate(), suspended]) {
      const unfinished = yield* createRun({ head })
      yield* fails(store.delete(unfinished), "RunNotFinished", { runId: unfinished.runId })
      yield* gives(journal(unfinished), ['"first"'])
    }
  }),

  "a run id that is used again inherits nothing, and old handles don't reach it": withStore(function* (store) {
    for (const way of ["prune", "delete"]) {
      const { run: old, token } = yield* createLeased({ events: [event("old", "body")] })
      const key = { scope: old.scope, runId: old.runId }
      const last = newCommit(token, 1, { events: [event(2, "body"), event(3)], head: finished })
      yield* store.send(old, newRequest())
      yield* store.commit(old, last)
      yield* way === "prune" ? store.prune({ scope: old.scope, before: past + 1, limit: 1 }) : store.delete(key)
      const { run, token: next } = yield* createLeased(key)
      yield* has(store.head(old), { uid: run.uid, sequence: 1, hasRequests: false })
      yield* fails(store.commit(old, last), "RunNotFound")
      yield* fails(store.send(old, newRequest()), "RunNotFound")
      yield* fails(store.events(old, 0, 10), "RunNotFound")
      yield* fails(store.commit(run, last), "LeaseLost")
      yield* store.commit(run, newCommit(next, 1))
      yield* gives(journal(run), ['"first"', "2"])
      yield* gives(store.bodies(run, [1, 2]), [undefined, undefined])
    }
  })
}
