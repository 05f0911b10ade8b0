import type { SwarmStore } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import assert from "node:assert/strict"
import { randomInt, randomUUID } from "node:crypto"
import {
  type Cases,
  createLeased,
  createRun,
  finished,
  gives,
  has,
  headUpdate,
  newCommit,
  newRequest,
  oddStrings,
  past,
  type Store,
  suspended,
  times,
  uids,
  untouched,
  withStore
} from "./Fixtures.ts"

const ids = (store: Store, query: Partial<SwarmStore.ListQuery>) =>
  Effect.map(store.list({ limit: 100, ...query }), (heads) => heads.map((head) => head.runId).join(""))

export const lists: Cases = {
  "the archived flag outlives commits, filters lists, and can be cleared": withStore(function* (store) {
    const { run, token } = yield* createLeased()
    const { scope } = run
    const other = yield* createRun({ scope, head: finished })
    yield* store.archive(run, true)
    yield* store.commit(run, newCommit(token, 1, { head: finished }))
    yield* gives(ids(store, { scope, archived: true, status: "completed" }), run.runId)
    yield* gives(ids(store, { scope, archived: false }), other.runId)
    assert.equal((yield* store.list({ scope, limit: 9 })).length, 2)
    assert.equal((yield* store.head(run)).archived, true)
    yield* store.archive(run, false)
    yield* gives(ids(store, { scope, archived: true }), "")
    assert.equal((yield* Effect.flip(store.archive({ ...run, uid: other.uid }, true)))._tag, "RunNotFound")
  }),

  "a list gives whole heads, as the last commit left them": withStore(function* (store) {
    const { run, token } = yield* createLeased()
    const head = headUpdate({ status: "suspended", attention: true, summary: "[3]" })
    yield* store.commit(run, newCommit(token, 1, { head }))
    yield* store.send(run, newRequest())
    const { scope } = run
    const heads = yield* store.list({ scope, status: "suspended", attention: true, limit: 5 })
    assert.deepEqual(
      heads.map((found) => ({ ...found, lease: found.lease?.token })),
      [{ ...run, ...head, ...untouched, sequence: 2, hasRequests: true, lease: token }]
    )
    yield* gives(ids(store, { scope, status: "running" }), "")
    yield* store.commit(run, newCommit(token, 2))
    yield* gives(ids(store, { scope, attention: true }), "")
    yield* gives(ids(store, { scope, status: "suspended" }), "")
    yield* gives(ids(store, { scope, status: "running" }), run.runId)
  }),

  "approvals are listed apart from other attention, as the last commit left them": withStore(function* (store) {
    const [scope, labels] = [randomUUID(), { team: randomUUID() }]
    const [asking, waiting] = [headUpdate({ attention: true, approvals: true }), headUpdate({ attention: true })]
    yield* createRun({ runId: "a", createdAt: past, scope, head: asking })
    yield* createRun({ runId: "b", createdAt: past + 1, scope, labels, head: waiting })
    const { run, token } = yield* createLeased({ runId: "c", createdAt: past + 2, scope, labels, head: waiting })
    yield* gives(ids(store, { scope, approvals: true }), "a")
    yield* store.commit(run, newCommit(token, 1, { head: asking }))
    yield* has(store.head(run), asking)
    yield* gives(ids(store, { scope, approvals: true }), "ca")
    yield* gives(ids(store, { scope, approvals: true, attention: true, after: run }), "a")
    yield* gives(ids(store, { labels, approvals: true }), "c")
    yield* gives(ids(store, { scope, attention: true }), "cba")
    yield* store.commit(run, newCommit(token, 2, { head: waiting }))
    yield* gives(ids(store, { scope, approvals: true }), "a")
  }),

  "filters work alone and together": withStore(function* (store) {
    const [scope, definition] = [randomUUID(), randomUUID()]
    // A stretch of time that no other case uses stands in for a scope.
    const start = randomInt(1e11) * 10
    const during = { createdFrom: start, createdBefore: start + 10 }
    const waiting = { ...suspended, attention: true }
    yield* createRun({ runId: "a", createdAt: start, scope, definition })
    yield* createRun({ runId: "b", createdAt: start + 1, scope, head: waiting })
    yield* createRun({ runId: "c", createdAt: start + 2, definition, head: finished })
    yield* createRun({ runId: "d", createdAt: start + 3, scope, definition, head: finished })
    yield* createRun({ runId: "e", createdAt: start + 4, definition, head: waiting })
    const expectations: ReadonlyArray<readonly [Partial<SwarmStore.ListQuery>, string]> = [
      [during, "edcba"],
      [{ ...during, limit: 2 }, "ed"],
      [{ ...during, status: "completed" }, "dc"],
      [{ ...during, attention: true }, "eb"],
      [{ scope }, "dba"],
      [{ definition }, "edca"],
      [{ scope, definition }, "da"],
      [{ scope, status: "running" }, "a"],
      [{ definition, attention: true }, "e"],
      [{ scope, definition, status: "completed", limit: 1 }, "d"],
      [{ scope, definition, status: "running", limit: 1 }, "a"],
      [{ scope, status: "cancelled" }, ""],
      [{ definition, createdFrom: start + 2 }, "edc"],
      [{ definition, createdBefore: start + 3 }, "ca"],
      [{ scope, definition: undefined, status: undefined, after: undefined }, "dba"]
    ]
    for (const [query, expected] of expectations)
      assert.equal(yield* ids(store, query), expected, JSON.stringify(query))
  }),

  "pages go newest first, by uid within a millisecond, even if the cursor's run is gone": withStore(function* (store) {
    const scope = randomUUID()
    const runs = yield* Effect.all(
      times(25, (index) => createRun({ scope, createdAt: past + (index % 3), head: finished }))
    )
    const seen: Array<SwarmStore.RunHead> = []
    for (const length of [7, 7, 7, 4, 0]) {
      const page = yield* store.list({ scope, after: seen.at(-1), limit: 7 })
      assert.equal(page.length, length)
      seen.push(...page)
      yield* Effect.forEach(page.slice(-1), store.delete)
    }
    const newestFirst = runs.toSorted((a, b) => b.createdAt - a.createdAt || (a.uid < b.uid ? 1 : -1))
    assert.deepEqual(uids(seen), uids(newestFirst))
  }),

  "a filter matches its exact string, however odd": withStore(function* (store) {
    const own = randomUUID()
    const inScope = yield* Effect.forEach(oddStrings, (odd) => createRun({ scope: odd, definition: own }))
    const ofDefinition = yield* Effect.forEach(oddStrings, (odd) => createRun({ scope: own, definition: odd }))
    for (const { definition, runId, scope } of [...inScope, ...ofDefinition]) {
      yield* gives(ids(store, { scope, definition }), runId)
    }
  })
}
