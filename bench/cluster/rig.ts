import assert from "node:assert/strict"
import { Cluster } from "@effect-swarm/cluster"
import type { Swarm } from "@effect-swarm/core"
import { PgStore } from "@effect-swarm/store-pg"
import { ScriptedModel } from "@effect-swarm/testing"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Child from "../../chaos/Child.ts"
import { startPostgres } from "../../test-support/postgres.ts"
import { Bench } from "./definition.ts"

export type Task = Swarm.TaskOf<typeof Bench>

/** The URL of a Postgres server that ends with the scope. */
export const postgres = Effect.map(
  Effect.acquireRelease(
    Effect.promise(() => startPostgres()),
    ({ stop }) => Effect.promise(stop)
  ),
  ({ url }) => url
)

/** A runner process that ends with the scope. */
export const runner = (url: string, capacity: number) =>
  Effect.tap(
    Child.spawn(new URL("runner.ts", import.meta.url), [url, `${capacity}`], process.execArgv),
    ({ ready }) => ready
  )

/** A driver in this process, whose attempts run on the runners or beside it. */
export const driver = Effect.fnUntraced(function* (url: string, where: "remote" | "local") {
  const services = yield* Bench.layer.pipe(
    Layer.provide([PgStore.layer({ url }), ScriptedModel.layer([])]),
    Layer.provide(where === "remote" ? Cluster.layer({ url }) : Layer.empty),
    Layer.build
  )
  const swarm = Context.get(services, Bench)

  /** Runs the tasks to their end, and checks that they all completed. */
  const finish = Effect.fnUntraced(function* (tasks: ReadonlyArray<Task>, concurrency?: number) {
    const [start, before] = [performance.now(), process.cpuUsage()]
    const snapshot = yield* (yield* swarm.run({ scope: "bench", tasks, concurrency })).result
    const [millis, { system, user }] = [performance.now() - start, process.cpuUsage(before)]
    assert.equal(snapshot.run.counts.completed, tasks.length)
    return { millis, cpuMillis: (system + user) / 1000, outputs: snapshot.tasks.map(({ result }) => result?.output) }
  })
  return { swarm, finish }
})
