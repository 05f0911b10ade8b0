import { Colony } from "@effect-swarm/colony"
import { createColony } from "@effect-swarm/colony/promise"
import { MemoryStore, Model } from "@effect-swarm/core"
import { createSwarm } from "@effect-swarm/core/promise"
import { Api, Dashboard } from "@effect-swarm/dashboard"
import { createDashboard, serveDashboard } from "@effect-swarm/dashboard/promise"
import { SqliteStore } from "@effect-swarm/store-sqlite"
import { Effect } from "effect"
import { execFile } from "node:child_process"
import { once } from "node:events"
import { mkdtempSync, rmSync } from "node:fs"
import { createServer } from "node:http"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { Readable } from "node:stream"
import { inspect, promisify } from "node:util"
import { describe, expect, onTestFinished, test } from "vitest"
import { z } from "zod"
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

const sqliteFile = () => {
  const folder = mkdtempSync(join(tmpdir(), "swarm-test-"))
  onTestFinished(() => rmSync(folder, { recursive: true }))
  return () => SqliteStore.layer({ path: join(folder, "swarm.db") })
}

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
    const file = sqliteFile()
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

describe("in a server of one's own", () => {
  const users = { ada: { scopes: ["acme"], write: true, by: "ada" }, bob: { scopes: ["other"], write: true } }
  const authorise = async ({ headers }) => users[headers.get("authorization")?.slice("Bearer ".length)]

  const mounted = async (watched) => {
    const dashboard = closedLater(await createDashboard(watched, { basePath: "/ops", authorise }))
    const server = createServer(async (incoming, outgoing) => {
      const { headers, method, url } = incoming
      const body = method === "GET" ? undefined : incoming
      const response = await dashboard.fetch(new Request(origin + url, { method, headers, body, duplex: "half" }))
      Readable.from(response.body ?? []).pipe(outgoing.writeHead(response.status, Object.fromEntries(response.headers)))
    })
    await once(server.listen(0, "127.0.0.1"), "listening")
    onTestFinished(() => server.close().closeAllConnections())
    const origin = `http://127.0.0.1:${server.address().port}`
    const url = `${origin}/ops/`
    return { ...dashboard, url, as: (token) => Api.createClient({ url, token }) }
  }

  const target = { path: { runId: key.runId }, urlParams: { scope: key.scope } }

  test("each caller gets what an async authorise says, and the swarm drives what is approved", async () => {
    const { seen, swarm } = swarmOn()
    const { as, url } = await mounted(swarm)
    expect(await (await fetch(url)).text()).toContain("<!doctype html>")
    const run = await swarm.run({ ...key, tasks: [agent("payer")] })
    const [{ approvalId }] = (await run.result).tasks[0].pendingApprovals
    const approval = { ...target, payload: { approvals: { payer: [{ approvalId, approved: true }] } } }
    expect(await rejection(as("eve").access())).toMatchObject({ _tag: "Unauthorised" })
    expect(await rejection(as("bob").answer(approval))).toMatchObject({ _tag: "RunNotFound" })
    await as("ada").answer(approval)
    expect([(await run.result).run.status, seen.paid]).toEqual(["completed", [5]])
  })

  test.each(["dashboard", "swarm"])("closing the %s ends the streams, and later requests get 503", async (name) => {
    const { swarm } = swarmOn()
    const dashboard = await mounted(swarm)
    await swarm.enqueue({ ...key, tasks: [echo("a", 1)] })
    const events = new URL(`api/runs/${key.runId}/events?scope=${key.scope}`, dashboard.url)
    const stream = await fetch(events, { headers: { authorization: "Bearer ada" } })
    await { dashboard, swarm }[name].close()
    expect([stream.status, await stream.text()]).toEqual([200, expect.any(String)])
    expect(await rejection(dashboard.as("ada").access())).toMatchObject({ _tag: "SwarmClosed" })
  })

  test("a store alone shows the runs of any swarm, and starts none", async () => {
    const file = sqliteFile()
    await swarmOn(file()).swarm.enqueue({ ...key, tasks: [echo("a", 1)] })
    const api = (await mounted(file())).as("ada")
    expect((await api.list({ urlParams: {} })).items).toMatchObject([key])
    expect((await api.definitions()).items).toEqual([])
  })

  test("it is refused at once without a token or an authorise, or with a store that does not open", async () => {
    expect((await rejection(createDashboard(swarmOn().swarm, {}))).message).toContain("Set either token or authorise")
    expect((await rejection(createDashboard(SqliteStore.layer({ path: "" }), { authorise })))._tag).toBe("StoreError")
  })
})

test("the Promise client follows a signal, and keeps its token out of the error when the server has gone", async () => {
  const token = "planted-0123456789"
  const { close, url } = await serveDashboard(MemoryStore.layer, { token })
  const client = Api.createClient({ url, token })
  expect(await client.access()).toMatchObject({ scopes: "all" })
  expect(await rejection(client.access(undefined, { signal: AbortSignal.abort("Enough.") }))).toBe("Enough.")
  await close()
  const error = await rejection(client.access())
  expect(error._tag).toBe("RequestError")
  expect(inspect(error, { depth: null }) + JSON.stringify(error)).not.toContain(token)
})

test("a definition with Standard Schemas is described, and started from JSON", async () => {
  const input = z.object({ n: z.number().transform((n) => n * 2), id: z.string().default(() => crypto.randomUUID()) })
  const reducers = { echo: { input, execute: (_, context) => context.input } }
  const swarm = createSwarm({ name: "zod", context: z.string(), reducers, store: MemoryStore.layer })
  onTestFinished(swarm.close)
  const client = Api.createClient({
    url: (await serveDashboard(swarm, { token: "t".repeat(16) })).url,
    token: "t".repeat(16)
  })
  expect((await client.definitions()).items).toMatchObject([
    { context: { type: "string" }, reducers: [{ input: { required: ["n"] } }] }
  ])
  const start = (given) =>
    client.start({
      payload: {
        ...key,
        requestId: "q",
        definition: "zod",
        context: "c",
        tasks: [{ id: "a", reducer: "echo", input: given }]
      }
    })
  expect((await rejection(start({ n: 1, m: 2 }))).message).toContain("m: is unexpected")
  expect(await start({ n: 1 })).toEqual(await start({ n: 1 }))
  const { tasks } = await (await swarm.attach(key)).result
  expect(tasks[0].result.output).toEqual({ n: 2, id: tasks[0].task.input.id })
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
