import { Colony } from "@effect-swarm/colony"
import { createColony } from "@effect-swarm/colony/promise"
import { MemoryStore, Model } from "@effect-swarm/core"
import { createSwarm } from "@effect-swarm/core/promise"
import { Dashboard } from "@effect-swarm/dashboard"
import { serveDashboard } from "@effect-swarm/dashboard/promise"
import { SqliteStore } from "@effect-swarm/store-sqlite"
import { Effect } from "effect"
import { execFile } from "node:child_process"
import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { promisify } from "node:util"
import { describe, expect, onTestFinished, test } from "vitest"
import { onEveryStore } from "../../../../test-support/everyStore.ts"
import { cast, rejection } from "../../../colony/test/support.ts"
import { agent, clientOf, echo, key, shop, soon } from "./support.ts"

const closedLater = (made) => (onTestFinished(made.close), made)

const swarmOn = (store = MemoryStore.layer) => {
  const { definition, model, seen } = shop()
  return { seen, swarm: closedLater(createSwarm({ ...definition.options, store, model: Model.layer(model) })) }
}

const colonyOn = (store = MemoryStore.layer, options = {}) =>
  closedLater(createColony({ name: "hive", ...options, store, model: Model.layer(cast({})) }))

const apiAt = (url) => clientOf({ url, token: new URL(url).searchParams.get("token") })

const served = async (watched, options?) => {
  const server = await serveDashboard(watched, options)
  return { ...server, api: await apiAt(server.url) }
}

const isUp = (url) =>
  fetch(new URL("api/access", url)).then(
    () => true,
    () => false
  )

describe("a swarm in memory", () => {
  test("is approved from the page, and the script's handle sees it", async () => {
    const { seen, swarm } = swarmOn()
    const { api } = await served(swarm)
    const run = await swarm.run({ ...key, tasks: [agent("payer")] })
    const [{ approvalId }] = (await run.result).tasks[0].pendingApprovals
    await api.answer({ payload: { approvals: { payer: [{ approvalId, approved: true }] } } })
    expect((await run.result).run.status).toBe("completed")
    expect(seen.paid).toEqual([5])
  })

  test("keeps a suspended result once it is closed", async () => {
    const { swarm } = swarmOn()
    const run = await swarm.run({ ...key, tasks: [agent("payer")] })
    const suspended = await run.result
    await swarm.close()
    expect(await run.result).toBe(suspended)
  })

  test("drives what the page starts and forks, also after the dashboard is closed", async () => {
    const { seen, swarm } = swarmOn()
    const { api, close, url } = await served(swarm, { token: "sesame", basePath: "/ops" })
    expect(url).toMatch(/^http:\/\/127\.0\.0\.1:\d+\/ops\/\?token=sesame$/)
    await api.start({ payload: { definition: "shop", ...key, tasks: [echo("a", 1)] } })
    await (
      await swarm.attach(key)
    ).result
    const fork = await api.fork({ payload: { edits: { a: { input: 2 } } } })
    await (
      await swarm.attach(fork)
    ).result
    expect(seen.echoed).toEqual([1, 2])
    const held = await api.start({
      payload: { definition: "shop", scope: "acme", tasks: [{ id: "h", reducer: "held" }] }
    })
    await close()
    expect(await isUp(url)).toBe(false)
    seen.release.open()
    expect((await (await swarm.attach(held)).result).run.status).toBe("completed")
  })
})

test.each([
  ["a colony", (colony) => colony],
  ["a colony's swarm", (colony) => colony.swarm]
])("%s takes an agent, settings and a new goal from the page", async (_, pick) => {
  const colony = colonyOn(undefined, { paused: true })
  const run = await colony.run("Map the cave.", key)
  const { api } = await served(pick(colony))
  expect((await api.list()).items).toMatchObject([{ goal: "Map the cave." }])
  await api.spawn({ payload: { name: "late", role: "scout", prompt: "Look." } })
  await api.configure({ payload: { settings: { paused: false } } })
  expect((await run.result).agents).toMatchObject([{ name: "root" }, { name: "late", status: "completed" }])
  const started = await api.start({ payload: { definition: "hive", scope: "acme", goal: "Dig." } })
  expect((await (await colony.attach(started)).snapshot()).goal).toBe("Dig.")
})

describe("several", () => {
  onEveryStore((storeLayer) => {
    test("on two stores are refused, whether or not those have runs", async () => {
      const [{ swarm }, colony] = [swarmOn(storeLayer()), colonyOn(storeLayer())]
      const refusal = {
        _tag: "InvalidInput",
        message: expect.stringContaining('"shop" and "hive" have different ones')
      }
      expect(await rejection(serveDashboard([swarm, colony]))).toMatchObject(refusal)
      expect((await swarm.list()).items).toEqual([])
      await Promise.all([swarm.run({ ...key, tasks: [] }), colony.run("Map.", key)])
      expect(await rejection(serveDashboard([swarm, colony]))).toMatchObject(refusal)
    })
  })

  test("on one database share a dashboard, which stops with the first to close", async () => {
    const folder = mkdtempSync(join(tmpdir(), "swarm-test-"))
    onTestFinished(() => rmSync(folder, { recursive: true }))
    const file = () => SqliteStore.layer({ path: join(folder, "swarm.db") })
    const [{ swarm }, colony] = [swarmOn(file()), colonyOn(file())]
    const { api, url } = await served([swarm, colony])
    expect((await api.definitions()).items.map(({ kind }) => kind)).toEqual(["graph", "colony"])
    expect((await api.list({ scope: null })).items).toEqual([])
    await api.start({ payload: { definition: "hive", ...key, goal: "Dig." } })
    await expect.poll(async () => (await api.head()).status, soon).toBe("completed")
    expect(await isUp((await serveDashboard([colony, swarm])).url)).toBe(true)
    await colony.close()
    expect(await isUp(url)).toBe(false)
  })
})

test("what cannot be served is refused with the reason", async () => {
  const [{ swarm }, closed] = [swarmOn(), colonyOn()]
  await closed.close()
  const port = Number(new URL((await serveDashboard(swarm)).url).port)
  for (const [watched, options, message] of [
    [shop().definition, {}, "use Dashboard.serve"],
    [[], {}, "at least one"],
    [closed, {}, "The swarm is closed"],
    [swarm, { port }, `cannot listen on port ${port}`],
    [swarm, { tokn: "x" }, "tokn"]
  ]) {
    expect(await rejection(serveDashboard(watched, options))).toMatchObject({
      _tag: "InvalidInput",
      message: expect.stringContaining(message)
    })
  }
})

test("a script exits once its colony is closed, with a page still following it or a dashboard still starting", async () => {
  const script = `
    import { createColony } from "@effect-swarm/colony/promise"
    import { MemoryStore } from "@effect-swarm/core"
    import { serveDashboard } from "@effect-swarm/dashboard/promise"
    import { ScriptedModel } from "@effect-swarm/testing"
    const colony = createColony({ name: "c", paused: true, store: MemoryStore.layer, model: ScriptedModel.layer([]) })
    const { url } = await serveDashboard(colony, { token: "t" })
    await colony.run("Map.", { scope: "s", runId: "r" })
    const stream = await fetch(new URL("api/runs/r/events?scope=s", url), { headers: { authorization: "Bearer t" } })
    const late = Promise.allSettled([serveDashboard(colony), stream.text()])
    await colony.close()
    await late
    console.log(stream.status)`
  const flags = ["--conditions=effect-swarm-source", "--import", "tsx", "--input-type=module", "--eval", script]
  const controller = new AbortController()
  onTestFinished(() => controller.abort())
  const options = { cwd: import.meta.dirname, signal: controller.signal }
  expect(await promisify(execFile)(process.execPath, flags, options)).toEqual({ stdout: "200\n", stderr: "" })
})

test("the Effect API serves a colony in memory with one call", async () => {
  const Hive = Colony.define({ name: "hive", paused: true })
  const { output } = await Effect.gen(function* () {
    const { url } = yield* Dashboard.serve({ definitions: [Hive] })
    const run = yield* (yield* Hive).run("Map.", key)
    yield* Effect.promise(async () => (await apiAt(url)).configure({ payload: { settings: { paused: false } } }))
    return yield* run.result
  }).pipe(
    Effect.scoped,
    Effect.provide(Hive.layer),
    Effect.provide([MemoryStore.layer, Model.layer(cast({}))]),
    Effect.runPromise
  )
  expect(output).toBe("Done.")
})
