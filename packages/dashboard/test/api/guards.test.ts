import { Api } from "@effect-swarm/dashboard"
import * as HttpApi from "@effect/platform/HttpApi"
import * as FetchHttpClient from "@effect/platform/FetchHttpClient"
import { Effect } from "effect"
import { expect, test } from "vitest"
import { agent, answerOf, clientOf, echo, json, key, reducer, run, shop, statusOf, world } from "./support.ts"

/** Every route of the API, with a request that is valid for it. */
const routes = []
HttpApi.reflect(Api.Api, {
  onGroup: () => {},
  onEndpoint: ({ endpoint: { method, name, path } }) => {
    const body = {
      message: { taskId: "t", text: "Hi." },
      send: { topic: "paid", value: 1 },
      configure: { settings: {} },
      spawn: { role: "a", prompt: "b" }
    }[name]
    const url = `${path
      .slice(1)
      .replace(":runId", "r")
      .replace(/:(task|schedule)Id/, "t")}?scope=acme&sequences=1`
    routes.push({ names: /:(run|schedule)Id/.exec(path)?.[1], url, init: { ...(body && json(body)), method } })
  }
})

const yearly = { scope: "acme", scheduleId: "t", cron: "@yearly", tasks: [echo("a")] }

const bearer = (name, init = {}) => ({ ...init, headers: { ...init.headers, authorization: `Bearer ${name}` } })

const people = {
  ada: { scopes: ["acme", "beta"], write: true, by: "ada" },
  eve: { scopes: ["other"], write: true },
  guest: { scopes: "all", write: false }
}

const authorise = async ({ headers }) => people[headers.get("authorization")?.slice(7)]

test("each server makes its own token, and every route needs it", async () => {
  const { dashboard } = await world()
  const [{ send, token, url }, other] = [await dashboard(), await dashboard()]
  expect(url).toMatch(/^http:\/\/127\.0\.0\.1:\d+\/\?token=[\w-]{32}$/)
  expect(routes.length).toBeGreaterThan(20)
  for (const route of [...routes, { url: "api/openapi.json" }, { url: "api/nothing" }]) {
    expect(await answerOf(fetch(new URL(route.url, url), route.init))).toMatchObject({
      status: 401,
      _tag: "Unauthorised"
    })
    expect((await send(route.url, bearer(other.token, route.init))).status).toBe(401)
  }
  expect((await fetch(new URL("api/runs?token=", url))).headers.get("www-authenticate")).toBe("Bearer")
  expect((await fetch(new URL(`api/runs?token=${token}`, url))).status).toBe(200)
})

test.each([
  ["run", "RunNotFound", ({ finish }) => finish([agent("payer")])],
  ["schedule", "ScheduleNotFound", ({ swarm }) => run(swarm.schedule(yearly))]
])("on every route, a %s in another scope looks like one that does not exist", async (noun, _tag, make) => {
  const { dashboard, elsewhere } = await world()
  const { send } = await dashboard({ authorise })
  const ask = (name) =>
    Promise.all(
      routes.filter(({ names }) => names === noun).map(({ init, url }) => answerOf(send(url, bearer(name, init))))
    )
  const missing = await ask("ada")
  expect(missing.length).toBeGreaterThan(4)
  for (const answer of missing) expect(answer).toMatchObject({ status: 404, _tag })
  await make(await elsewhere())
  expect(await ask("eve")).toEqual(missing)
})

test("lists and starts keep to the caller's scopes, and its name is journaled", async () => {
  const { dashboard, elsewhere } = await world()
  const { finish, swarm } = await elsewhere()
  for (const scope of ["acme", "secret", "beta", "secret2"]) {
    await finish([agent("payer")], { scope })
    await run(swarm.schedule({ ...yearly, scope }))
  }
  const { url } = await dashboard({ authorise, programs: [shop()] })
  const [ada, eve] = [await clientOf({ url, token: "ada" }), await clientOf({ url, token: "eve" })]
  expect(await ada.access()).toEqual(people.ada)
  for (const name of ["list", "inbox", "listSchedules"]) {
    const first = await ada[name]({ scope: null, limit: 1 })
    const second = await ada[name]({ scope: null, limit: 1, cursor: first.cursor })
    expect([...first.items, ...second.items].map(({ scope }) => scope).toSorted()).toEqual(["acme", "beta"])
    expect(second.cursor).toBeUndefined()
    for (const scope of [null, "acme"]) expect(await eve[name]({ scope })).toEqual({ items: [] })
  }
  await expect(eve.start({ payload: { definition: "shop", ...key, tasks: [echo("a")] } })).rejects.toMatchObject({
    _tag: "Forbidden"
  })
  await ada.cancel()
  expect((await ada.journal()).events).toContainEqual(expect.objectContaining({ by: "ada" }))
})

test("a scope that is empty or undefined never lists every scope", async () => {
  const { dashboard, elsewhere } = await world()
  await (await elsewhere()).finish([agent("payer")])
  const { api, send, token, url } = await dashboard()
  const client = await run(Effect.provide(Api.client({ url, token }), FetchHttpClient.layer))
  for (const [name, path] of Object.entries({ list: "runs", inbox: "inbox" })) {
    expect((await api[name]({ scope: null })).items).toHaveLength(1)
    for (const query of ["scope=", "scope"])
      expect(await answerOf(send(`api/${path}?${query}`))).toEqual({ status: 200, items: [] })
    await expect(run(client[name]({ urlParams: { scope: undefined } }))).rejects.toThrow('["scope"]')
  }
})

test("a token from an unset variable lets nobody in", async () => {
  const { url } = await (await world()).dashboard({ token: undefined })
  for (const given of ["", "undefined"])
    for (const sent of [fetch(new URL(`api/runs?token=${given}`, url)), fetch(new URL("api/runs", url), bearer(given))])
      expect((await sent).status).toBe(401)
})

test("a reader can use every GET, and nothing else", async () => {
  const { dashboard, elsewhere } = await world()
  const { finish, swarm } = await elsewhere()
  await finish([{ ...agent("talker"), id: "t" }])
  await run(swarm.schedule(yearly))
  const { send } = await dashboard({ authorise: (request) => Effect.promise(() => authorise(request)) })
  for (const { init, url } of routes)
    expect([url, (await send(url, bearer("guest", init))).status]).toEqual([url, init.method === "GET" ? 200 : 403])
})

test.each([
  ["throws", () => Promise.reject(new Error("password=hunter2"))],
  ["fails", () => Effect.fail({ _tag: "StoreError", message: "password=hunter2" })],
  ["gives true", () => true],
  ["gives no scopes", () => ({ scopes: undefined, write: true })],
  ["gives an undefined scope", () => ({ scopes: [undefined], write: true })],
  ["gives one scope as text", () => ({ scopes: "acme", write: true })]
])("an authoriser that %s lets nobody in, and tells them nothing", async (_, faulty) => {
  const { send } = await (await world()).dashboard({ authorise: faulty })
  expect(await answerOf(send("api/runs"))).toEqual({
    status: 500,
    _tag: "InternalError",
    message: "The dashboard could not answer. The server's log says why."
  })
})

test("a Host or an Origin that is not the dashboard's is refused, even with the token", async () => {
  const { token, url } = await (await world()).dashboard({ origins: ["https://ops.example"] })
  const { origin, port } = new URL(url)
  const ask = (headers, path = "api/runs") => statusOf(new URL(path, url), bearer(token, { headers }))
  for (const headers of [
    { origin },
    { host: `localhost:${port}` },
    { host: "ops.example", origin: "https://ops.example" },
    { origin: "https://ops.example" }
  ])
    expect([headers, await ask(headers)]).toEqual([headers, 200])
  for (const host of [
    "other.example",
    `localhost.other.example:${port}`,
    `other.example@127.0.0.1:${port}`,
    "localhost:99999"
  ])
    expect([host, await ask({ host }), await ask({ host }, "./")]).toEqual([host, 403, 403])
  for (const other of ["https://other.example", "http://ops.example", "http://127.0.0.1:1", "null"])
    expect([other, await ask({ origin: other })]).toEqual([other, 403])
})

test("every response has the strict policy, and no path leaves the page's folder", async () => {
  const { send, url } = await (await world()).dashboard()
  for (const path of ["./", "api/runs", "api/nothing", "nothing.js"]) {
    const { headers } = await send(path)
    expect(headers.get("content-security-policy")).toMatch(
      /^default-src 'none'; script-src 'self';.*frame-ancestors 'none'$/
    )
    expect(headers.get("content-security-policy")).not.toContain("unsafe")
    expect([headers.get("x-content-type-options"), headers.get("cache-control")]).toEqual(["nosniff", "no-store"])
  }
  for (const up of ["../", "%2e%2e/", "..%2f", "..\\"])
    expect(await statusOf(url, { path: `/${up.repeat(4)}scripts/build.js` })).toBe(404)
})

test("a body of 16 MiB is taken, and a longer one is refused, whether or not it says its length", async () => {
  const { api, send } = await (await world()).dashboard({ programs: [shop()] })
  const full = JSON.stringify({ definition: "shop", ...key, tasks: [echo("a")] }).padEnd(16 * 1024 * 1024)
  const refusal = { status: 413, _tag: "BodyTooLarge", message: expect.stringContaining("16 MiB") }
  expect(await answerOf(send("api/runs", json(`${full} `)))).toEqual(refusal)
  const body = new Blob([full, full]).stream()
  expect(await answerOf(send("api/runs", { ...json(""), body, duplex: "half" }))).toEqual(refusal)
  expect((await api.list()).items).toEqual([])
  expect((await send("api/runs", json(full))).status).toBe(201)
})

test("a malformed request gets a short error that names the cause, and changes nothing", async () => {
  const { api, send, start } = await (await world()).dashboard({ programs: [shop()] })
  await start([reducer("stuck")])
  const before = await api.journal()
  const deep = "[".repeat(100_000) + "]".repeat(100_000)
  for (const [path, init, status, cause] of [
    ["r/cancel?scope=acme", json("{"), 400, "not JSON"],
    ["r/cancel?scope=acme", json("null"), 400, "actual null"],
    ["r/cancel?scope=acme", json(deep), 400, "too deep"],
    ["r/cancel?scope=acme", { ...json(""), body: new Uint8Array([0xff]) }, 400, "UTF-8"],
    ["r/cancel?scope=acme", { method: "POST", body: "{}" }, 415, "Content-Type"],
    ["r/cancel", json({}), 400, "scope: is missing"],
    ["r/cancel?scope=acme&scope=beta", json({}), 400, "scope"],
    ["r/budgets?scope=acme", json({ dollars: 5 }), 400, "dollars"],
    ["r/answers?scope=acme", json({ approvals: { t: [{ approvalId: "a", approved: true, why: "" }] } }), 400, "why"],
    ["r/answers?scope=acme", json({ retryTaskIds: "x".repeat(1e6) }), 400, "retryTaskIds"],
    ["r/answers?scope=acme", json(`{"taskOutputs":{"stuck":${deep}}}`), 400, "too deep"],
    ["r/settings?scope=acme", json(`{"settings":{"paused":${deep}}}`), 400, "too deep"],
    ["r/answers?scope=acme", json('{"taskOutputs":{"stuck":1234567890123456789}}'), 400, "1234567890123456789"],
    ["r/fork?scope=acme", json('{"edits":{"stuck":{"input":[0.1234567890123456789]}}}'), 400, "cannot be kept exactly"],
    ["r/fork?scope=acme", json({ edits: { stuck: { input: { $bytes: "aGk=", name: "a" } } } }), 400, "other keys"],
    ["r/bodies?scope=acme&sequences=1,x", {}, 400, "sequences"],
    [`${"r".repeat(1025)}?scope=acme`, {}, 400, "1,024"],
    ["%E0%A4%A?scope=acme", {}, 404, "no such route"],
    ["r?scope=acme", { method: "PATCH" }, 404, "no such route"]
  ]) {
    const answer = await answerOf(send(`api/runs/${path}`, init))
    expect({ path, ...answer }).toMatchObject({ path, status, message: expect.stringContaining(cause) })
    expect(answer.message.length).toBeLessThan(1000)
  }
  expect(await api.journal()).toEqual(before)
})

test("a fault in an optional field is told once", async () => {
  const { send } = await (await world()).dashboard()
  const messageOf = async (...request) => (await answerOf(send(...request))).message
  expect(await messageOf("api/runs/r/cancel?scope=acme", json({ requestId: 1 }))).toBe(
    "The request: requestId: Expected string, actual 1"
  )
  expect(await messageOf("api/runs?limit=0")).toBe("The request: limit: Expected a number between 1 and 1000, actual 0")
})
