import { afterAll, beforeAll, describe, expect, it } from "@effect/vitest"
import { Effect, Tracer } from "effect"
import { canStartPostgres, runSql, startPostgres } from "../../../test-support/postgres.ts"
import { clusterAt, entry, key, outputOf, statuses, until } from "./support.ts"

const holds = (...ids) => ids.map((id) => ({ id, reducer: "hold" }))
const many = (count, reducer) => Array.from({ length: count }, (_, index) => ({ id: `${index}`, reducer }))

describe.runIf(canStartPostgres("the cluster's tests"))("placement", () => {
  let postgres
  beforeAll(async () => void (postgres = await startPostgres()))
  afterAll(() => postgres.stop())

  it.scopedLive("fills each runner to its own capacity, and no further", () =>
    Effect.gen(function* () {
      const cluster = yield* clusterAt(postgres.url)
      yield* Effect.all([cluster.runner("a", { capacity: 1 }), cluster.runner("b", { capacity: 3 })], {
        concurrency: 2
      })
      const driver = yield* cluster.driver()
      const run = yield* driver.start(holds("1", "2", "3", "4", "5"))
      const began = () => ["1", "2", "3", "4", "5"].flatMap((id) => cluster.noted(`began r/${id}`))
      yield* until(() => began().length === 4)
      expect(began().toSorted()).toEqual(["a", "b", "b", "b"])
      expect(entry(yield* driver.swarm.get(key), "5")).toMatchObject({ status: "pending", attempt: 0 })
      cluster.open("1", "2", "3", "4", "5")
      expect((yield* run.result).run.status).toBe("completed")
    })
  )

  it.scopedLive("keeps a rateLimit over all runners, and a task that waits for it holds no runner's slot", () =>
    Effect.gen(function* () {
      const cluster = yield* clusterAt(postgres.url)
      yield* cluster.runner("a", { capacity: 2 })
      const driver = yield* cluster.driver()
      const tasks = ["1", "2", "3"].map((id) => ({ id, reducer: "holdAlone" }))
      const run = yield* driver.start([...tasks, { id: "free", reducer: "where" }])
      yield* until(Effect.map(driver.swarm.getTask(key, "free"), ({ status }) => status === "completed"))
      expect(statuses(yield* driver.swarm.get(key))).toMatchObject({ 1: "running", 2: "waiting", 3: "waiting" })
      cluster.open("1", "2", "3")
      expect((yield* run.result).run.status).toBe("completed")
    })
  )

  it.scopedLive("finds a runner in another time zone, in an earlier release's table that a publication covers", () =>
    Effect.gen(function* () {
      const sql = (text) => Effect.promise(() => runSql(postgres.url, text))
      const cluster = yield* clusterAt(postgres.url)
      const { schema } = cluster.database
      yield* sql(`CREATE ROLE eastern SUPERUSER LOGIN PASSWORD 'p'; ALTER ROLE eastern SET timezone = 'America/New_York';
        ALTER ROLE swarm SET timezone = 'UTC'; CREATE PUBLICATION everything FOR ALL TABLES`)
      yield* (yield* cluster.driver()).close
      yield* sql(`ALTER TABLE ${schema}.swarm_cluster_runners ALTER last_heartbeat TYPE timestamp`)
      const url = Object.assign(new URL(postgres.url), { username: "eastern", password: "p" }).href
      const runner = yield* cluster.runner("a", { url })
      const driver = yield* cluster.driver()
      expect(outputOf(yield* driver.finish(many(1, "where")), "0")).toBe("a")
      yield* runner.close
      expect(yield* sql(`SELECT FROM ${schema}.swarm_cluster_runners`)).toEqual([])
    })
  )

  it.scopedLive("two driving processes share a runner's slots, and neither starts a task twice", () =>
    Effect.gen(function* () {
      const cluster = yield* clusterAt(postgres.url)
      yield* cluster.runner("a", { capacity: 2 })
      const drivers = yield* Effect.all([cluster.driver(), cluster.driver()])
      const snapshots = yield* Effect.forEach(
        drivers,
        (driver, index) => driver.finish(many(20, "crowd"), { runId: `run ${index}` }),
        { concurrency: 2 }
      )
      const tasks = snapshots.flatMap((snapshot) => snapshot.tasks)
      expect(Math.max(...tasks.map(({ result }) => result.output))).toBe(2)
      expect(cluster.noted("crowded")).toHaveLength(40)
    })
  )

  it.scopedLive("a large run doesn't keep a small one waiting", () =>
    Effect.gen(function* () {
      const cluster = yield* clusterAt(postgres.url)
      yield* cluster.runner("a", { capacity: 2 })
      const driver = yield* cluster.driver()
      const large = yield* driver.start(many(1000, "crowd"), { runId: "large" })
      yield* driver.finish(many(3, "where"))
      expect((yield* driver.swarm.get(large)).run.counts.pending).toBeGreaterThan(0)
    })
  )

  it.scopedLive("a binding's tasks wait for a runner of its group, and say so, while the others go on", () =>
    Effect.gen(function* () {
      const cluster = yield* clusterAt(postgres.url)
      const driver = yield* cluster.driver()
      const run = yield* driver.start([
        { id: "render", reducer: "render" },
        { id: "other", reducer: "where" }
      ])
      expect(entry(yield* driver.swarm.get(key), "other").waitingFor).toBe("No runner is available.")
      yield* cluster.runner("plain")
      yield* until(Effect.map(driver.swarm.get(key), (snapshot) => outputOf(snapshot, "other")))
      expect(yield* driver.reason()).toBe('No runner in the group "gpu" is available.')
      yield* cluster.runner("painter", { groups: ["gpu"] })
      expect(outputOf(yield* run.result, "render")).toBe("painter")
    })
  )

  it.scopedLive.each([
    ["definition", { version: "2" }],
    ["binding", { reducers: { where: { version: "2", execute: () => "other" } } }]
  ])("a runner with another version of the %s never gets its tasks", ([, other]) =>
    Effect.gen(function* () {
      const cluster = yield* clusterAt(postgres.url)
      yield* cluster.runner("other", {}, other)
      const driver = yield* cluster.driver()
      const run = yield* driver.start([{ id: "t", reducer: "where" }])
      const reason = Effect.map(driver.reason(), (text) => text.includes('has version "1" of "lab"'))
      yield* until(reason)
      yield* cluster.runner("same")
      expect(outputOf(yield* run.result, "t")).toBe("same")
    })
  )

  it.scopedLive("an attempt's span is a child of its run's, and the transport adds none", () =>
    Effect.gen(function* () {
      const usual = yield* Effect.tracer
      const traced = (spans) =>
        Effect.withTracer(Tracer.make({ ...usual, span: (...args) => spans[spans.push(usual.span(...args)) - 1] }))
      const [near, far] = [[], []]
      const cluster = yield* clusterAt(postgres.url)
      yield* traced(far)(cluster.runner("a"))
      const driver = yield* traced(near)(cluster.driver())
      expect(statuses(yield* driver.finish([{ id: "t", reducer: "where" }]))).toEqual({ t: "completed" })
      expect([near, far].map((spans) => spans.map(({ name }) => name))).toEqual([["run lab"], ["reduce where"]])
      expect([far[0].traceId, far[0].parent.value.spanId]).toEqual([near[0].traceId, near[0].spanId])
    })
  )
})
