import { Cluster } from "@effect-swarm/cluster"
import { startRunner } from "@effect-swarm/cluster/promise"
import { createColony } from "@effect-swarm/colony/promise"
import { MemoryStore, Swarm, TaskRunner } from "@effect-swarm/core"
import { createSwarm } from "@effect-swarm/core/promise"
import { PgStore } from "@effect-swarm/store-pg"
import { migrate } from "@effect-swarm/store-pg/promise"
import { ScriptedModel } from "@effect-swarm/testing"
import { fork } from "node:child_process"
import { once } from "node:events"
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest"
import { bundle } from "../../../test-support/bundle.ts"
import { hasPostgres, testDatabase } from "../../../test-support/postgres.ts"
import { accepts, freePort } from "../../../test-support/servers.ts"
import { outputOf } from "./support.ts"

const closedLater = (made) => (onTestFinished(made.close), made)

const studio = (execute, more = {}) =>
  closedLater(
    createSwarm({ name: "studio", reducers: { render: { runOn: "gpu", execute } }, store: MemoryStore.layer, ...more })
  )

const job = { scope: "lab", tasks: [{ id: "frame", reducer: "render" }] }

const rendered = async (run) => outputOf(await run.result, "frame")

test("TaskRunner.layerLocal as the cluster runs a binding with runOn beside its driver", async () => {
  expect(await rendered(await studio(() => "here", { cluster: TaskRunner.layerLocal }).run(job))).toBe("here")
})

describe.runIf(hasPostgres("the cluster's tests"))("the Promise API", () => {
  let server, database, layers

  beforeAll(async () => {
    server = await testDatabase()
    database = { url: server.url, schema: server.schema }
    await migrate(database)
    layers = { store: PgStore.layer({ ...database, migrate: false }), cluster: Cluster.layer(database) }
  })

  afterAll(() => server.stop())

  test("one runner takes a swarm's and a colony's attempts, and its close lets a live one finish", async () => {
    const hive = (summary, more = {}) => {
      const model = ScriptedModel.make([{ toolCalls: [{ name: "complete", arguments: { summary } }] }])
      return closedLater(createColony({ name: "hive", store: MemoryStore.layer, model, ...more }))
    }
    let closing
    const hosted = studio(async () => {
      closing = runner.close()
      await new Promise(setImmediate)
      return "runner"
    })
    const port = await freePort()
    const runner = await startRunner([hosted, hive("runner")], { ...database, groups: ["gpu"], port })
    expect((await (await hive("driver", layers).run("Map.", { scope: "lab" })).result).output).toBe("runner")
    expect(await rendered(await studio(() => "driver", layers).run(job))).toBe("runner")
    await closing
    expect(await accepts(port)).toBe(false)
    expect((await hosted.list()).items).toEqual([])
  })

  test("a process whose swarm closes on SIGTERM drains its runner and its worker, and exits by itself", async () => {
    const script = bundle(new URL("promiseMember.ts", import.meta.url))
    const child = fork(script, [JSON.stringify(database)], {
      execArgv: [],
      stdio: ["ignore", "ignore", "inherit", "ipc"]
    })
    const exit = once(child, "exit")
    onTestFinished(() => void child.kill("SIGKILL"))
    const run = await studio(() => "driver", { name: "farm", store: layers.store }).enqueue(job)
    child.once("message", () => child.kill("SIGTERM"))
    expect(await exit).toEqual([0, null])
    expect(await rendered(run)).toBe(child.pid)
  })

  test("a runner that cannot start says why, and leaves no port open", async () => {
    const [swarm, closed, port] = [studio(() => 1), studio(() => 1), await freePort()]
    await closed.close()
    for (const [hosted, options, message] of [
      [Swarm.define({ name: "effect" }), database, "use Cluster.runner"],
      [[], database, "at least one"],
      [closed, database, "The swarm is closed"],
      [swarm, { ...database, capacity: 0 }, "capacity must be"],
      [swarm, undefined, "url"]
    ]) {
      await expect(startRunner(hosted, options)).rejects.toMatchObject({
        _tag: "InvalidInput",
        message: expect.stringContaining(message)
      })
    }
    const url = `postgres://app:planted-password@127.0.0.1:${await freePort()}/app`
    for (const start of [() => startRunner(swarm, { url, port }), () => migrate({ url })]) {
      await expect(start()).rejects.toMatchObject({
        _tag: "StoreError",
        message: expect.not.stringContaining("planted-password")
      })
    }
    expect(await accepts(port)).toBe(false)
  })

  test("a URL from a variable that is not set is refused in words", async () => {
    const store = PgStore.layer({ url: undefined })
    await expect(studio(() => 1, { store }).list()).rejects.toThrow("is empty or was never set")
  })
})
