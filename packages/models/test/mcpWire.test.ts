import { describe, expect, it, vi } from "@effect/vitest"
import { Effect, Fiber, Mailbox } from "effect"
import { once } from "node:events"
import { mkdtempSync, readFileSync, rmSync } from "node:fs"
import { createServer } from "node:http"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { McpTools } from "../src/index.ts"
import { text } from "./support.ts"

const done = { resultType: "complete", content: [text("done")] }
const events = { "content-type": "text/event-stream" }
const inputSchema = { type: "object", properties: { region: { type: "string", "x-mcp-header": "Region" } } }

/** Connects to an HTTP server that leaves it to the test to answer each call. */
const connect = (isCurrent, refuseDiscover = 400) =>
  Effect.gen(function* () {
    const calls = yield* Mailbox.make()
    const methods = []
    const server = createServer(async (request, response) => {
      if (request.url === "/silent") return
      if (request.method !== "POST") return response.writeHead(405).end()
      const { id, method, params } = JSON.parse(Buffer.concat(await request.toArray()))
      methods.push(method)
      const answer = (result) => {
        const json = JSON.stringify({ jsonrpc: "2.0", id, result })
        if (response.headersSent) return response.end(`data: ${json}\n\n`)
        response.writeHead(200, { "content-type": "application/json", ...(!isCurrent && { "mcp-session-id": "one" }) })
        response.end(json)
      }
      const common = { resultType: "complete", ttlMs: 0, cacheScope: "private", capabilities: { tools: {} } }
      if (id === undefined) response.writeHead(202).end()
      else if (method === "tools/call") calls.unsafeOffer({ answer, headers: request.headers, params, response })
      else if (method === "tools/list") answer({ ...common, tools: [{ name: "work", inputSchema }] })
      else if (method === "initialize") answer({ ...params, ...common, serverInfo: params.clientInfo })
      else if (method === "ping") answer({})
      else if (isCurrent) answer({ ...common, supportedVersions: ["2026-07-28"] })
      else response.writeHead(refuseDiscover).end()
    })
    yield* Effect.promise(() => once(server.listen(0, "127.0.0.1"), "listening"))
    yield* Effect.addFinalizer(() => Effect.sync(() => server.close().closeAllConnections()))
    const url = `http://127.0.0.1:${server.address().port}`
    const { work } = yield* McpTools.http({ url, timeout: "20 minutes" })
    const call = (args = {}) =>
      Effect.gen(function* () {
        const fiber = yield* Effect.fork(work.execute(args))
        return { ...(yield* calls.take), fiber, failure: Effect.flip(Fiber.join(fiber)) }
      })
    return { call, calls, methods, url }
  })

const textOf = (fiber) => Effect.map(Fiber.join(fiber), ({ parts }) => parts[0].text)

it.scopedLive("a call outlasts fetch's limits on the wait for headers and on a gap in the body", () =>
  Effect.gen(function* () {
    const [older, current] = [yield* connect(false), yield* connect(true)]
    const key = Symbol.for("undici.globalDispatcher.1")
    const usual = globalThis[key]
    const hasty = (globalThis[key] = new usual.constructor({ headersTimeout: 1, bodyTimeout: 1 }))
    yield* Effect.addFinalizer(() => Effect.promise(() => ((globalThis[key] = usual), hasty.destroy())))
    const calls = yield* Effect.all([older.call(), current.call(), older.call(), current.call()])
    for (const { response } of calls.slice(2)) response.writeHead(200, events).write(": started\n\n")
    // The second starts after every timer of the calls, and so ends after them.
    for (const _ of [1, 2]) {
      const { cause } = yield* Effect.promise(() => fetch(`${older.url}/silent`).catch((error) => error))
      expect(cause.code).toBe("UND_ERR_HEADERS_TIMEOUT")
    }
    for (const { answer } of calls) answer(done)
    expect(yield* Effect.forEach(calls, ({ fiber }) => textOf(fiber))).toEqual(["done", "done", "done", "done"])
  })
)

describe.each([
  ["the current version", true],
  ["an older version", false]
])("a call in %s", (_, isCurrent) => {
  it.scopedLive("that gets an ordinary 400 isn't repeated and keeps its session, whatever the words", () =>
    Effect.gen(function* () {
      const { call, methods } = yield* connect(isCurrent)
      const refused = yield* call()
      methods.length = 0
      refused.response.writeHead(400).end("The session was booked, but its room is invalid")
      expect((yield* refused.failure).message).toContain("400: ")
      const next = yield* call()
      next.answer(done)
      expect(yield* textOf(next.fiber)).toBe("done")
      expect(methods).toEqual([isCurrent ? "server/discover" : "ping", "tools/call"])
    })
  )

  it.scopedLive("that is cancelled lets go of its connection", () =>
    Effect.gen(function* () {
      const { call, methods } = yield* connect(isCurrent)
      const { fiber, response } = yield* call()
      const closed = once(response, "close")
      yield* Fiber.interrupt(fiber)
      yield* Effect.promise(() => closed)
      expect(methods.at(-1)).toBe(isCurrent ? "tools/call" : "notifications/cancelled")
    })
  )

  it.scopedLive("whose stream can't be resumed is uncertain at once, and one that lacks a scope is refused", () =>
    Effect.gen(function* () {
      const { call } = yield* connect(isCurrent)
      const cut = yield* call()
      cut.response.writeHead(200, events).end("id: 1\nretry: 1\ndata:\n\n")
      expect((yield* cut.failure)._tag).toBe("UncertainToolCall")
      const denied = yield* call()
      denied.response.writeHead(403, { "www-authenticate": 'Bearer error="insufficient_scope"' }).end()
      expect((yield* denied.failure).message).toContain("did not take the call")
    })
  )
})

it.scopedLive("a call repeats marked arguments in headers, resumes from a state, and fails if it needs a user", () =>
  Effect.gen(function* () {
    const { call, calls } = yield* connect(true)
    const { answer, failure, headers } = yield* call({ region: "eu" })
    expect(headers).toMatchObject({ "mcp-name": "work", "mcp-param-region": "eu" })
    answer({ resultType: "input_required", requestState: "half" })
    const resumed = yield* calls.take
    expect(resumed.params.requestState).toBe("half")
    resumed.answer({ resultType: "input_required", inputRequests: { sure: { method: "elicitation/create" } } })
    expect(yield* failure).toMatchObject({ _tag: "McpToolFailed", message: expect.stringContaining("elicitation") })
  })
)

it.scopedLive("an older HTTP server that fails when asked for its versions is still used", () =>
  Effect.map(connect(false, 500), ({ methods }) =>
    expect(methods).toEqual(["server/discover", "initialize", "notifications/initialized", "tools/list"])
  )
)

const raw = (env, connectTimeout = "1 minute") =>
  McpTools.stdio({
    command: process.execPath,
    args: [join(import.meta.dirname, "rawMcpServer.js")],
    env,
    connectTimeout
  })

it.scopedLive.each([
  ["an older one that doesn't know the question", {}, 1],
  ["a current one", { CURRENT: "1" }, 1],
  ["an older one that exits", { FIRST: "exit" }, 2],
  ["an older one that stays silent", { FIRST: "ignore" }, 1],
  ["a current one that is slow to start", { FIRST: "ignore", CURRENT: "1" }, 2]
])("a process that is asked for its versions starts again only if it must: %s", ([, env, starts]) =>
  Effect.gen(function* () {
    const folder = mkdtempSync(join(tmpdir(), "mcp-"))
    yield* Effect.addFinalizer(() => Effect.sync(() => rmSync(folder, { recursive: true })))
    const STARTS = join(folder, "starts")
    const { ids } = yield* raw({ ...env, STARTS }, env.FIRST === "ignore" ? "8 seconds" : "1 minute")
    expect((yield* ids.execute({})).parts).toHaveLength(1)
    expect(readFileSync(STARTS)).toHaveLength(starts)
  })
)

it.scopedLive("a call outlasts the SDK's own timeout", () =>
  Effect.gen(function* () {
    const { afterBig, big, ids } = yield* raw({})
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] })
    yield* Effect.addFinalizer(() => Effect.sync(() => vi.useRealTimers()))
    const waiting = yield* Effect.fork(afterBig.execute({}))
    yield* Effect.zipRight(Effect.yieldNow(), ids.execute({}))
    vi.advanceTimersByTime(24 * 3_600_000)
    yield* big.execute({ mebibytes: 0 })
    expect(yield* textOf(waiting)).toBe("waited")
  })
)
