import { MemoryStore, StoreError } from "@effect-swarm/core"
import { Dashboard } from "@effect-swarm/dashboard"
import * as NodeHttpServer from "@effect/platform-node/NodeHttpServer"
import * as HttpRouter from "@effect/platform/HttpRouter"
import * as HttpServer from "@effect/platform/HttpServer"
import * as HttpServerResponse from "@effect/platform/HttpServerResponse"
import { Context, Data, Effect, Layer, Redacted, Tracer } from "effect"
import { createServer } from "node:http"
import { expect, onTestFinished, test } from "vitest"
import {
  answerOf,
  clientOf,
  collect,
  echo,
  eventsOf,
  json,
  key,
  lifetime,
  reducer,
  run,
  shop,
  world
} from "./support.ts"

const token = "open-sesame"

test.each(["/ops/swarm", "/"])("the layer mounts at %s, beside the application's routes", async (basePath) => {
  const here = shop()
  const { close, open } = lifetime()
  const own = HttpRouter.Default.use((router) => router.get("/health", HttpServerResponse.text("ok")))
  const app = HttpRouter.Default.serve().pipe(
    Layer.provide([own, Dashboard.layer({ basePath, token: Redacted.make(token), definitions: [here.definition] })]),
    Layer.provide((await world()).layerOf([here])),
    Layer.provideMerge(NodeHttpServer.layer(createServer, { host: "127.0.0.1", port: 0 }))
  )
  const origin = HttpServer.formatAddress(Context.get(await open(Layer.build(app)), HttpServer.HttpServer).address)
  const base = origin + basePath.replace(/\/$/, "")
  expect(await (await fetch(`${origin}/health`)).text()).toBe("ok")
  const api = await clientOf({ url: base, token })
  await api.start({ payload: { definition: "shop", ...key, tasks: [reducer("stuck")] } })
  expect((await api.list()).items).toMatchObject([key])
  expect((await fetch(`${base}?token=${token}`)).url).toBe(`${base}/?token=${token}`)

  // An open stream must not keep the application from closing.
  const events = eventsOf(fetch(`${base}/api/runs/r/events?scope=acme&token=${token}`))
  expect((await events.next()).value.type).toBe("run.started")
  await Promise.all([close(), collect(events)])
})

test("the fetch handler starts and streams runs, with the same guards, until it is disposed", async () => {
  const here = shop()
  const options = { token, basePath: "/swarm/", origins: ["https://ops.example"], definitions: [here.definition] }
  const handler = Dashboard.toWebHandler(options, (await world()).layerOf([here]))
  onTestFinished(handler.dispose)
  const send = (path, init?, origin = "https://ops.example") =>
    handler.fetch(new Request(`${origin}/swarm/api/${path}?scope=acme&token=${token}`, init))
  const start = (runId, tasks) => answerOf(send("runs", json({ definition: "shop", ...key, runId, tasks })))

  expect(await start("r", [echo("a")])).toEqual({ status: 201, ...key })
  expect((await collect(eventsOf(send("runs/r/events")))).at(-1)).toMatchObject({ type: "run.settled" })
  expect((await send("runs/r/archive", { method: "PUT" })).status).toBe(204)
  expect((await send("runs", {}, "https://other.example")).status).toBe(403)
  expect((await send("runs", json(" ".repeat(16 * 1024 * 1024 + 1)))).status).toBe(413)
  expect((await handler.fetch(new Request("https://ops.example/swarm/api/runs"))).status).toBe(401)
  expect((await handler.fetch(new Request(`https://ops.example/api/runs?token=${token}`))).status).toBe(404)

  await start("live", [reducer("stuck")])
  const events = eventsOf(send("runs/live/events"))
  await events.next()
  await Promise.all([handler.dispose(), collect(events)])
})

test.each([
  ["this copy of core", StoreError],
  ["another", Data.TaggedError("StoreError")]
])("a fetch handler whose store, built on %s, was down at the first request opens it at the next", async (_, Down) => {
  let tries = 0
  const down = new Down({ message: "db.internal does not answer.", transient: true })
  const store = Layer.suspend(() => (tries++ === 0 ? Layer.fail(down) : MemoryStore.layer))
  const handler = Dashboard.toWebHandler({ token }, store)
  onTestFinished(handler.dispose)
  const list = () => answerOf(handler.fetch(new Request(`http://localhost/api/runs?token=${token}`)))
  expect(await list()).toEqual({ status: 503, _tag: "StoreError", message: expect.not.stringContaining("db.internal") })
  expect(await list()).toEqual({ status: 200, items: [] })
})

test("the OpenAPI document has every route, the base path and the token", async () => {
  const { send } = await (await world()).dashboard({ basePath: "/ops" })
  const document = await (await send("api/openapi.json")).json()
  expect(document).toMatchObject({ openapi: "3.1.0", servers: [{ url: "/ops" }], security: [{ token: [] }] })
  const operations = Object.values(document.paths)
    .flatMap(Object.values)
    .map(({ operationId }) => operationId)
  expect(operations.toSorted()).toEqual(Object.keys(await clientOf({ url: "http://127.0.0.1" })).toSorted())
  for (const [, name] of JSON.stringify(document).matchAll(/"\$ref":"(?:#\/components\/schemas\/)?(.*?)"/g))
    expect(document.components.schemas).toHaveProperty([name])
})

test("a token in a URL reaches no span", async () => {
  const spans = []
  const inner = await run(Effect.tracer)
  const traced = Layer.merge(
    MemoryStore.layer,
    Layer.setTracer(
      Tracer.make({ context: (work) => work(), span: (...all) => spans[spans.push(inner.span(...all)) - 1] })
    )
  )
  const { open } = lifetime()
  const runtime = await open(Layer.toRuntime(traced))
  const { url } = await open(Effect.provide(Dashboard.serve({ token }), runtime))
  const handler = Dashboard.toWebHandler({ token }, traced)
  onTestFinished(handler.dispose)
  for (const send of [fetch, handler.fetch]) {
    await send(new Request(new URL(`api/runs?token=${token}`, url)))
    await send(new Request(new URL("api/runs", url), { headers: { authorization: `Bearer ${token}` } }))
  }
  expect(spans.filter(({ kind }) => kind === "server")).toHaveLength(2)
  expect(JSON.stringify(spans.map(({ attributes }) => [...attributes]))).not.toContain(token)
})

test("options that cannot work are refused, and the token is never shown", async () => {
  const { dashboard } = await world()
  const taken = Number(new URL((await dashboard()).url).port)
  for (const [options, cause] of [
    [{ token: "" }, "token"],
    [{ token: Redacted.make(undefined) }, "token"],
    [{ token: "open sesame" }, "token"],
    [{ token, authorise: () => undefined }, "either token or authorise"],
    [{ authorize: () => undefined }, "authorize"],
    [{ basePath: "ops" }, "basePath"],
    [{ basePath: "//other.example" }, "basePath"],
    [{ origins: ["ops.example"] }, "origins"],
    [{ definitions: [{}] }, "definitions"],
    [{ port: taken }, `port ${taken}`],
    [{ port: 70_000 }, "port 70000"]
  ]) {
    const error = await dashboard(options).catch((thrown) => thrown)
    expect(error).toMatchObject({ _tag: "InvalidInput", message: expect.stringContaining(cause) })
    expect(error.message).not.toContain("sesame")
  }
  await expect(lifetime().open(Effect.provide(Dashboard.make({}), MemoryStore.layer))).rejects.toMatchObject({
    _tag: "InvalidInput"
  })
})
