import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { canStartRedis } from "../../../test-support/redis.ts"
import { commandsOf, commit, completed, createRun, newLease, running, setUp, signature } from "./fixtures.ts"

const createRuns = (store, length, optionsOf) =>
  Effect.forEach(Array.from({ length }), (_, n) => createRun(store, optionsOf(n)), { concurrency: 50 })

const finish = (store, run, lease = newLease()) =>
  Effect.zipRight(store.acquire(run, lease), store.commit(run, commit(lease, 1, { head: completed })))

const total = (rows) => rows.reduce((sum, { count }) => sum + count, 0)

describe.runIf(canStartRedis("the Redis store's tests of claims")).concurrent("claims and queues", () => {
  it.scopedLive("a claim takes as many commands among many due, sleeping and queued runs as among few", () =>
    Effect.gen(function* () {
      const { redis, store } = yield* setUp()
      const claim = commandsOf(
        redis,
        Effect.suspend(() => store.claim([signature], newLease(), 1))
      )
      yield* createRuns(store, 9, (n) => ({ scope: `due ${n % 3}` }))
      yield* claim
      const amongFew = yield* claim
      yield* createRuns(store, 600, (n) => ({ scope: `due ${n % 300}` }))
      yield* createRuns(store, 300, (n) => ({ scope: `asleep ${n}`, head: { ...running, wakeAt: 2 ** 50 } }))
      yield* createRuns(store, 300, (n) => ({ scope: `queued ${n}`, queue: { key: "queue", concurrency: 1 } }))
      expect(amongFew).toMatchObject({ evalsha: 1 })
      expect(yield* claim).toEqual(amongFew)
      expect(total(yield* store.dueRuns())).toBe(607)
      expect(yield* store.queues()).toHaveLength(300)
    })
  )

  it.scopedLive("more runs than one script handles wake at once, are counted, and hide no other scope's", () =>
    Effect.gen(function* () {
      const { redis, store } = yield* setUp()
      yield* createRuns(store, 600, () => ({ scope: "busy", lease: newLease(300) }))
      yield* createRun(store, { scope: "quiet", lease: newLease(300) })
      yield* Effect.sleep(320)
      expect(total(yield* store.dueRuns())).toBe(601)
      expect(total(yield* store.dueRuns(["busy"]))).toBe(600)
      const claim = Effect.map(store.claim([signature], newLease(), 2), (heads) =>
        expect(heads.map(({ scope }) => scope).toSorted()).toEqual(["busy", "quiet"])
      )
      expect(yield* commandsOf(redis, claim)).toMatchObject({ evalsha: 3 })
      expect(total(yield* store.dueRuns())).toBe(599)
    })
  )

  it.scopedLive("a claim admits the runs that were too many for one commit", () =>
    Effect.gen(function* () {
      const { store } = yield* setUp()
      const [first, second] = yield* createRuns(store, 2, () => ({ queue: { key: "queue", concurrency: 1 } }))
      yield* createRuns(store, 300, () => ({ queue: { key: "queue", concurrency: 300 } }))
      yield* finish(store, first)
      expect(yield* store.claim([signature], newLease(), 1)).toMatchObject([second])
      expect(yield* store.queues()).toMatchObject([{ admitted: 300, waiting: 1 }])
    })
  )

  it.scopedLive("a run without its head holds up no queue once it is deleted, and a finished queue leaves no key", () =>
    Effect.gen(function* () {
      const { redis, store } = yield* setUp()
      const queued = { queue: { key: "queue", concurrency: 1 } }
      const [admitted, waiting] = [yield* createRun(store, queued), yield* createRun(store, queued)]
      yield* redis("DEL", ...(yield* redis("KEYS", "*:head")))
      const whole = yield* createRun(store, queued)
      expect(yield* store.queues()).toMatchObject([{ admitted: 1, waiting: 2 }])
      yield* store.delete(admitted)
      expect(yield* store.claim([signature], newLease(0), 9)).toMatchObject([whole])
      yield* store.delete(waiting)
      yield* finish(store, whole)
      expect(yield* redis("KEYS", "*")).not.toContainEqual(expect.stringMatching(/:(queue|line|backlog)/))
    })
  )
})
