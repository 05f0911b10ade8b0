import { Invariants } from "@effect-swarm/testing"
import { afterAll, beforeAll, describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { canStartPostgres, startPostgres } from "../../../test-support/postgres.ts"
import { freePort } from "../../../test-support/servers.ts"
import { clusterAt, entry, key, outputOf, statuses, until } from "./support.ts"

const safe = { id: "safe", reducer: "hold", replay: "safe" }
const unsafe = { id: "unsafe", reducer: "hold" }
const impatient = { runnerTimeout: 3000 }
const isHeld = ({ _tag }) => _tag === "LeaseHeld"

describe.runIf(canStartPostgres("the cluster's tests"))("in mid-run", () => {
  let postgres
  beforeAll(async () => void (postgres = await startPostgres()))
  afterAll(() => postgres.stop())

  it.scopedLive("a killed runner's attempts follow the crash rules, and its successor on that port repeats none", () =>
    Effect.gen(function* () {
      const cluster = yield* clusterAt(postgres.url)
      const port = yield* Effect.promise(freePort)
      const a = yield* cluster.spawn("a", { runner: { port } })
      const run = yield* (yield* cluster.driver(impatient)).start([safe, unsafe])
      yield* Effect.all([cluster.saw("began r/safe"), cluster.saw("began r/unsafe")])
      yield* Effect.zipRight(a.signal("SIGKILL"), a.exit)
      cluster.open("safe", "unsafe")
      yield* cluster.runner("b", { port })
      const snapshot = yield* run.result
      expect(statuses(snapshot)).toEqual({ safe: "completed", unsafe: "needs_reconciliation" })
      expect([cluster.noted("began r/safe"), cluster.noted("began r/unsafe")]).toEqual([["a", "b"], ["a"]])
    })
  )

  it.scopedLive("a paused runner wakes to find its attempt stale and its offer void, and then works again", () =>
    Effect.gen(function* () {
      const cluster = yield* clusterAt(postgres.url)
      const a = yield* cluster.spawn("a")
      const driver = yield* cluster.driver(impatient)
      const first = yield* driver.start([{ id: "t", agent: "clerk", prompt: "hold where" }], { runId: "first" })
      yield* cluster.saw("began first/t")
      yield* a.signal("SIGSTOP")
      // The wait for the paused runner is longer than this timeout, and must not count toward it.
      const second = yield* driver.start([{ ...unsafe, timeout: 1500 }])
      expect(statuses(yield* first.result)).toEqual({ t: "needs_reconciliation" })
      const before = yield* driver.journal(first)

      cluster.open("unsafe")
      const b = yield* cluster.runner("b")
      expect(entry(yield* second.result, "unsafe")).toMatchObject({ attempt: 1, result: { output: "b" } })
      const events = yield* driver.journal()
      expect(events.find(({ type }) => type === "task.requeued").reason).toBe("unclaimed")
      expect(Invariants.check(events)).toEqual([])
      yield* b.close

      yield* a.signal("SIGCONT")
      yield* cluster.saw("aborted first/t")
      expect(outputOf(yield* driver.finish([{ id: "t", reducer: "where" }], { runId: "third" }), "t")).toBe("a")
      expect(cluster.noted("began r/unsafe")).toEqual(["b"])
      expect(yield* driver.journal(first)).toEqual(before)
    })
  )

  it.scopedLive("a runner that joins takes the waiting tasks, and one that gets SIGTERM drains", () =>
    Effect.gen(function* () {
      const cluster = yield* clusterAt(postgres.url)
      const a = yield* cluster.spawn("a", { runner: { capacity: 2 } })
      const driver = yield* cluster.driver()
      const run = yield* driver.start([
        unsafe,
        { id: "agent", agent: "clerk", prompt: "hold where" },
        { id: "third", reducer: "hold" }
      ])
      yield* Effect.all([cluster.saw("began r/unsafe"), cluster.saw("began r/agent")])
      expect(entry(yield* driver.swarm.get(key), "third").status).toBe("pending")

      yield* a.signal("SIGTERM")
      yield* until(Effect.map(driver.swarm.get(key), (snapshot) => entry(snapshot, "third").waitingFor))
      yield* cluster.spawn("b")
      yield* cluster.saw("began r/third")
      cluster.open("unsafe", "agent", "third")
      const snapshot = yield* run.result
      expect(snapshot.tasks.map(({ attempt, result }) => [attempt, result.output])).toEqual([
        [1, "a"],
        [1, "b"],
        [1, "b"]
      ])
      expect(cluster.noted("finished r/agent")).toEqual(["a"])
      expect(yield* a.exit).toBe(0)
    })
  )

  it.scopedLive("a drain that outlasts its grace ends like a crash", () =>
    Effect.gen(function* () {
      const cluster = yield* clusterAt(postgres.url)
      const a = yield* cluster.runner("a", {}, { drainGrace: 50 })
      const run = yield* (yield* cluster.driver()).start([unsafe])
      yield* cluster.saw("began r/unsafe")
      yield* a.close
      expect(cluster.noted("aborted r/unsafe")).toEqual(["a"])
      expect(statuses(yield* run.result)).toEqual({ unsafe: "needs_reconciliation" })
    })
  )

  it.scopedLive("attempts stop when their driver dies, and the next driver applies the crash rules", () =>
    Effect.gen(function* () {
      const cluster = yield* clusterAt(postgres.url)
      yield* cluster.runner("a")
      const worker = yield* cluster.spawn("worker", { worker: impatient, definition: { leaseTtl: 3000 } })
      const { swarm } = yield* cluster.driver()
      yield* swarm.enqueue({ ...key, tasks: [safe, unsafe] })
      yield* Effect.all([cluster.saw("began r/safe"), cluster.saw("began r/unsafe")])
      yield* worker.signal("SIGKILL")
      yield* Effect.all([cluster.saw("aborted r/safe"), cluster.saw("aborted r/unsafe")])
      cluster.open("safe", "unsafe")
      const snapshot = yield* (yield* Effect.retry(Effect.delay(swarm.resume(key), 50), { while: isHeld })).result
      expect(statuses(snapshot)).toEqual({ safe: "completed", unsafe: "needs_reconciliation" })
      expect(cluster.noted("began r/unsafe")).toEqual(["a"])
    })
  )

  it.scopedLive("a driver that closes has stopped its attempts by then", () =>
    Effect.gen(function* () {
      const cluster = yield* clusterAt(postgres.url)
      yield* cluster.runner("a")
      const driver = yield* cluster.driver()
      yield* driver.start([unsafe])
      yield* cluster.saw("began r/unsafe")
      yield* driver.close
      expect(cluster.noted("aborted r/unsafe")).toEqual(["a"])
    })
  )

  it.scopedLive("a restart of Postgres costs no attempt", () =>
    Effect.gen(function* () {
      const cluster = yield* clusterAt(postgres.url)
      yield* cluster.runner("a")
      const run = yield* (yield* cluster.driver()).start([unsafe, { id: "next", reducer: "where", after: ["unsafe"] }])
      yield* cluster.saw("began r/unsafe")
      yield* Effect.promise(() => postgres.crash().then(postgres.restart))
      cluster.open("unsafe")
      expect(statuses(yield* run.result)).toEqual({ unsafe: "completed", next: "completed" })
    })
  )
})
