import type { SwarmStore } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import assert from "node:assert/strict"
import { randomUUID } from "node:crypto"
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
  newSignature,
  oddStrings,
  past,
  type Store,
  suspended,
  times,
  uids,
  withStore
} from "./Fixtures.ts"

const listed = (store: Store, query: Partial<SwarmStore.ListQuery>) =>
  Effect.map(store.list({ limit: 100, ...query }), uids)

const shortStrings = [...oddStrings.map((odd) => odd.slice(-256)), "signature"]

export const labels: Cases = {
  "labels and the kind come back in every head, also under a new signature": withStore(function* (store) {
    const given = { kind: "schedule", labels: { signature: "a", ["__proto__"]: "\u0000" } } as const
    const { lease, run, token } = yield* createLeased(given)
    const signature = newSignature()
    yield* has(store.acquire(run, lease), run)
    yield* store.commit(run, newCommit(token, 1, { signature, release: true }))
    const heads = [
      yield* store.head(run),
      ...(yield* store.list({ scope: run.scope, kind: "schedule", limit: 9 })),
      ...(yield* store.claim([signature], newLease(), 9))
    ]
    assert.equal(heads.length, 3)
    for (const head of heads) yield* has(Effect.succeed(head), { ...run, signature })
  }),

  "any string is a label's key or value, and matches only itself": withStore(function* (store) {
    const scope = randomUUID()
    const sets = shortStrings.flatMap((odd) => [{ [odd]: "value" }, { key: odd }])
    const runs = yield* Effect.forEach([...sets, { ke: "ya" }], (set) => createRun({ scope, labels: set }))
    for (const run of runs) {
      yield* has(store.head(run), run)
      yield* gives(listed(store, { scope, labels: run.labels }), [run.uid])
    }
  }),

  "a run is listed only if it has all of the labels asked for, up to sixteen": withStore(function* (store) {
    const scope = randomUUID()
    const all = Object.fromEntries(times(16, (index) => [`key ${index}`, scope]))
    const whole = yield* createRun({ scope, labels: all, createdAt: past + 2 })
    const most = yield* createRun({ scope, labels: { ...all, "key 7": "other" }, createdAt: past + 1 })
    const none = yield* createRun({ scope })
    yield* gives(listed(store, { labels: all }), [whole.uid])
    yield* gives(listed(store, { labels: { "key 0": scope, "key 15": scope } }), uids([whole, most]))
    yield* gives(listed(store, { labels: { "key 0": scope, absent: "" } }), [])
    yield* gives(listed(store, { scope, labels: {} }), uids([whole, most, none]))
  }),

  "labels combine with each other, with every filter and with pages": withStore(function* (store) {
    const [own, scope, definition] = [randomUUID(), randomUUID(), randomUUID()]
    const heads = [headUpdate(), finished, { ...suspended, attention: true }, finished, finished]
    const made = times(60, (n) =>
      createRun({
        labels: { half: `${own}${n % 2}`, third: `${own}${n % 3}` },
        createdAt: past + Math.floor(n / 13),
        head: heads[n % 5] ?? finished,
        ...(n % 4 < 2 && { scope }),
        ...(n % 7 < 4 && { definition })
      }).pipe(
        Effect.tap((run) => (n % 11 < 3 ? store.archive(run, true) : Effect.void)),
        Effect.flatMap(store.head)
      )
    )
    const all = (yield* Effect.all(made, { concurrency: 20 })).toSorted(
      (a, b) => b.createdAt - a.createdAt || (a.uid < b.uid ? 1 : -1)
    )
    const filters: ReadonlyArray<Partial<SwarmStore.ListQuery>> = [
      {},
      { scope },
      { scope, definition, archived: false },
      { status: "completed" },
      { status: "running", definition },
      { attention: true },
      { archived: true },
      { createdFrom: past + 1, createdBefore: past + 4 }
    ]
    for (const wanted of [{ half: `${own}0` }, { half: `${own}0`, third: `${own}0` }]) {
      for (const filter of filters) {
        const { createdBefore = Infinity, createdFrom = 0, ...fields } = filter
        const expected = all.filter(
          (head) =>
            head.createdAt >= createdFrom &&
            head.createdAt < createdBefore &&
            Object.entries(fields).every(([name, value]) => Reflect.get(head, name) === value) &&
            Object.entries(wanted).every(([key, value]) => head.labels[key] === value)
        )
        assert.ok(expected.length > 0)
        for (let at = 0; at <= expected.length; at += 4) {
          const query = { ...filter, labels: wanted, after: expected[at - 1], limit: 4 }
          yield* gives(listed(store, query), uids(expected.slice(at, at + 4)))
        }
      }
    }
  }),

  "schedules are listed only when asked for, and then alone": withStore(function* (store) {
    const own = randomUUID()
    const options = { scope: own, definition: own, labels: { own }, head: { ...suspended, attention: true } }
    const [run, schedule] = [yield* createRun(options), yield* createRun({ ...options, kind: "schedule" })]
    for (const each of [run, schedule]) yield* store.archive(each, true)
    const narrowed = [{}, { status: "suspended" }, { attention: true }, { archived: true }] as const
    for (const filter of [
      { definition: own },
      { labels: { own } },
      ...narrowed.map((more) => ({ scope: own, ...more }))
    ]) {
      yield* gives(listed(store, filter), [run.uid])
      yield* gives(listed(store, { ...filter, kind: "run" }), [run.uid])
      yield* gives(listed(store, { ...filter, kind: "schedule" }), [schedule.uid])
    }
  }),

  "a removed run or schedule takes its labels with it": withStore(function* (store) {
    for (const kind of ["run", "schedule"] as const) {
      const own = randomUUID()
      const create = () => createRun({ kind, scope: own, labels: { own }, head: finished })
      const [deleted, pruned] = [yield* create(), yield* create()]
      yield* store.delete(deleted)
      yield* gives(listed(store, { kind, labels: { own } }), [pruned.uid])
      yield* gives(store.prune({ scope: own, before: past + 1, limit: 9 }), 1)
      // Even its uid and its time are the same, so an entry that was left would match it.
      yield* createRun({ ...pruned, labels: {} })
      yield* gives(listed(store, { kind, labels: { own } }), [])
    }
  })
}
