import * as Effect from "effect/Effect"
import assert from "node:assert/strict"
import { randomUUID } from "node:crypto"
import {
  type Cases,
  createLeased,
  createRun,
  createStalled,
  eventually,
  finished,
  headUpdate,
  newCommit,
  newRequest,
  type Store,
  suspended,
  withStore
} from "./Fixtures.ts"

/** One notice may be missed, so this repeats the change until one comes. Nothing else in it may make a run due. */
const hears = (cause: (store: Store) => Effect.fn.Return<unknown, unknown, Store>) =>
  withStore(function* (store) {
    let heard = 0
    yield* store.watchDue(() => heard++)
    const before = heard
    yield* eventually(
      Effect.gen(() => cause(store)),
      () => heard > before
    )
  })

export const dueNotices: Cases = {
  "one follows a run that is created with no lease": hears(function* () {
    yield* createRun()
  }),

  "one follows a run that is created just ahead of the store's clock": hears(function* () {
    yield* createRun({ head: headUpdate({ wakeAt: Date.now() + 500 }) })
  }),

  "one follows a request to a run with no lease": hears(function* (store) {
    yield* store.send(yield* createRun({ head: suspended }), newRequest())
  }),

  "one follows a request to a run whose lease has run out": hears(function* (store) {
    yield* store.send((yield* createStalled({ head: suspended })).run, newRequest())
  }),

  "one follows a release": hears(function* (store) {
    const { run, token } = yield* createLeased()
    yield* store.release(run, token)
  }),

  "one follows a commit that releases": hears(function* (store) {
    const { run, token } = yield* createLeased()
    yield* store.commit(run, newCommit(token, 1, { head: headUpdate({ status: "partial" }), release: true }))
  }),

  "one follows a commit that suspends with a request waiting": hears(function* (store) {
    const { run, token } = yield* createLeased()
    yield* store.send(run, newRequest())
    yield* store.commit(run, newCommit(token, 1, { head: suspended, release: true }))
  }),

  "one follows a commit that lets a queue admit a run": hears(function* (store) {
    const queue = { key: randomUUID(), concurrency: 1 }
    const { run, token } = yield* createLeased({ queue })
    // With a lease, its creation causes none.
    yield* createStalled({ queue })
    yield* store.commit(run, newCommit(token, 1, { head: finished }))
  }),

  "one follows a run that its queue admits as it is created": hears(function* () {
    yield* createRun({ queue: { key: randomUUID(), concurrency: 1 } })
  }),

  "the commits of a leased run cause none, and a closed watcher hears none": withStore(function* (store) {
    const heard = { open: 0, closed: 0 }
    yield* Effect.scoped(store.watchDue(() => heard.closed++))
    yield* store.watchDue(() => heard.open++)
    const { closed } = heard
    const { run, token } = yield* createLeased()
    // Cases that share the database cause notices too, so it is enough that some commits pass without one.
    const quietCommits = Effect.gen(function* () {
      const [before, { sequence }] = [heard.open, yield* store.head(run)]
      for (const after of [sequence, sequence + 1, sequence + 2]) yield* store.commit(run, newCommit(token, after))
      return heard.open === before
    })
    yield* eventually(quietCommits, Boolean)
    const { open } = heard
    yield* eventually(createRun(), () => heard.open > open)
    assert.equal(heard.closed, closed)
  })
}
