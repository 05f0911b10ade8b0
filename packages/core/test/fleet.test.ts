import { afterAll, describe, expect, it as sharedIt, layer, makeMethods } from "@effect/vitest"
import { Effect, Fiber, Stream } from "effect"
import { canStartPostgres } from "../../../test-support/postgres.ts"
import { canStartRedis } from "../../../test-support/redis.ts"
import { until } from "./fleet/desk.ts"
import { Fleet, fleetOn } from "./fleet/harness.ts"

const available = {
  sqlite: true,
  postgres: canStartPostgres("the Postgres fleet tests"),
  redis: canStartRedis("the Redis fleet tests")
}

const clerk = (runId: string, tool: string, id = "clerk") => ({ id, agent: "clerk", prompt: `${runId} ${tool}` })

const ofType = (events, type: string) => events.filter((event) => event.type === type)

// `layer` changes the `it` that later files get too.
afterAll(() => void makeMethods(sharedIt))

for (const store of ["sqlite", "postgres", "redis"] as const) {
  describe.runIf(available[store])(`worker processes on ${store}`, () => {
    layer(fleetOn(store), { excludeTestServices: true, timeout: "2 minutes" })((it) => {
      it.effect("another process cancels a run in the middle of a task", () =>
        Effect.gen(function* () {
          const { enqueue, noted, result, runs } = yield* Fleet
          const key = yield* enqueue("cancel", [
            { id: "first", reducer: "hold" },
            { id: "second", reducer: "work", after: ["first"] }
          ])
          yield* until(() => noted(key, "began").length === 1)
          expect(yield* runs.cancel(key)).toEqual({ status: "accepted" })
          const { run, tasks } = yield* result(key)
          expect([run, ...tasks].map(({ status }) => status)).toEqual(["cancelled", "cancelled", "cancelled"])
          expect(noted(key, "worked")).toEqual([])
        })
      )

      it.effect("another process approves a call, and a worker runs it once", () =>
        Effect.gen(function* () {
          const { enqueue, noted, result, runs } = yield* Fleet
          const key = yield* enqueue("approve", [clerk("approve", "refund")])
          const { run, tasks } = yield* result(key)
          expect(run.status).toBe("suspended")
          expect(noted(key, "worked")).toEqual([])
          const [{ approvalId }] = tasks[0].pendingApprovals
          yield* runs.answer(key, { approvals: { clerk: [{ approvalId, approved: true }] } })
          expect((yield* result(key)).run.status).toBe("completed")
          expect(noted(key, "worked")).toHaveLength(1)
        })
      )

      it.effect("a message from another process reaches a busy agent before its next step", () =>
        Effect.gen(function* () {
          const { enqueue, noted, openGate, result, runs } = yield* Fleet
          const key = yield* enqueue("message", [clerk("message", "hold")])
          const waiting = yield* Effect.fork(result(key))
          yield* until(() => noted(key, "began").length === 1)
          expect(yield* runs.message(key, "clerk", "Use the blue form.")).toEqual({ status: "accepted" })
          openGate(key)
          expect((yield* Fiber.join(waiting)).tasks[0].result.output).toContain("Use the blue form.")
          expect(noted(key, "asked")).toHaveLength(2)
        })
      )

      it.effect("a run that another process drains is carried on from its step, in the same attempt", () =>
        Effect.gen(function* () {
          const { enqueue, journal, noted, openGate, result, runs } = yield* Fleet
          const key = yield* enqueue("drain", [clerk("drain", "hold")])
          yield* until(() => noted(key, "began").length === 1)
          const draining = yield* Effect.fork((yield* runs.attach(key)).drain())
          yield* Stream.runHead(Stream.filter(runs.events(key), ({ type }) => type === "request.accepted"))
          openGate(key)
          yield* Fiber.join(draining)
          expect((yield* result(key)).tasks).toMatchObject([{ status: "completed", attempt: 1 }])
          const events = yield* journal(key)
          expect(ofType(events, "task.requeued")).toMatchObject([{ reason: "drained" }])
          expect(ofType(events, "run.resumed")).toHaveLength(2)
          expect(noted(key, "began")).toHaveLength(1)
        })
      )

      it.effect("100 concurrent agents in two processes spend a shared limit, and never pass it", () =>
        Effect.gen(function* () {
          const { enqueue, noted, openGate, result, runs } = yield* Fleet
          // Each agent wants two calls, at a cent each.
          const admission = [{ key: "acme", limit: { usd: 1.5 } }]
          const team = (runId) => Array.from({ length: 25 }, (_, index) => clerk(runId, "none", `clerk-${index}`))
          const keys = yield* Effect.forEach(["w", "x", "y", "z"], (id) => enqueue(id, team(id), { admission }))
          const calls = () => keys.flatMap((key) => noted(key, "asked"))
          yield* until(() => calls().length === 100)
          expect(new Set(calls()).size).toBe(2)
          keys.forEach(openGate)
          const tasks = (yield* Effect.forEach(keys, result)).flatMap((snapshot) => snapshot.tasks)
          expect(calls()).toHaveLength(150)
          expect(yield* runs.readBudget({ key: "acme" })).toMatchObject({ usd: 1.5, modelCalls: 150 })
          expect(tasks.filter(({ status }) => status === "completed")).toHaveLength(50)
          expect(tasks.filter(({ error }) => error?._tag === "BudgetExceeded")).toHaveLength(50)
        })
      )

      it.effect(
        "a rolling restart of all workers under load leaves nothing to reconcile, and repeats nothing",
        () =>
          Effect.gen(function* () {
            const { enqueue, journal, noted, openGate, result, start, workers } = yield* Fleet
            // Nothing here is safe to replay, and it all goes on until the gates open.
            const keys = yield* Effect.forEach(["r1", "r2", "r3", "r4"], (id) =>
              enqueue(id, [{ id: "0", reducer: "chain" }, clerk(id, "work")])
            )
            const startedBy = (names) => keys.every((key) => noted(key, "asked").some((name) => names.includes(name)))
            yield* until(() => startedBy(["a", "b"]))
            for (const name of ["c", "d"]) {
              workers.push(...(yield* start([name])))
              const old = workers.shift()
              yield* old.signal("SIGTERM")
              expect([yield* old.exit, old.output()]).toEqual([0, ""])
            }
            yield* until(() => startedBy(["c", "d"]))
            keys.forEach(openGate)
            for (const key of keys) {
              const { run, tasks } = yield* result(key)
              const events = yield* journal(key)
              expect(run.status).toBe("completed")
              expect(ofType(events, "task.interrupted")).toEqual([])
              expect(tasks.filter(({ attempt }) => attempt !== 1)).toEqual([])
              expect(noted(key, "worked")).toHaveLength(tasks.length - 1 + ofType(events, "tool.finished").length)
              expect(noted(key, "asked")).toHaveLength(ofType(events, "model.replied").length)
            }
          }),
        120_000
      )

      if (store === "sqlite") return

      it.effect("a short outage of the server costs no work", () =>
        Effect.gen(function* () {
          const { enqueue, journal, noted, openGate, result, server } = yield* Fleet
          const tasks = [
            { id: "first", reducer: "hold" },
            { id: "second", reducer: "work", dependsOn: ["first"] },
            clerk("outage", "hold")
          ]
          const key = yield* enqueue("outage", tasks, { admission: [{ key: "outage", limit: { modelCalls: 2 } }] })
          yield* until(() => noted(key, "began").length === 2)
          yield* Effect.promise(server.crash)
          openGate(key)
          yield* until(() => noted(key, "ended").length === 2)
          const waiting = yield* Effect.fork(result(key))
          // Long enough for several tries at the commit to fail.
          yield* Effect.sleep(300)
          expect(noted(key, "worked")).toEqual([])
          yield* Effect.promise(server.restart)
          expect((yield* Fiber.join(waiting)).tasks).toMatchObject(
            tasks.map(() => ({ status: "completed", attempt: 1 }))
          )
          expect(["began", "worked", "asked"].map((what) => noted(key, what).length)).toEqual([2, 1, 2])
          expect(ofType(yield* journal(key), "run.resumed")).toHaveLength(1)
        })
      )
    })
  })
}
