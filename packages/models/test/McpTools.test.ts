import { describe, expect, it, vi } from "@effect/vitest"
import { Effect, Exit, Redacted, Scope } from "effect"
import { spawn } from "node:child_process"
import { once } from "node:events"
import { join } from "node:path"
import { fileURLToPath } from "node:url"
import { bundle } from "../../../test-support/bundle.ts"
import { freePort } from "../../../test-support/servers.ts"
import { McpTools } from "../src/index.ts"
import { failed, runCalls, succeeded } from "./agents.ts"
import { KEY, text } from "./support.ts"

const script = fileURLToPath(bundle(new URL("mcpServer.js", import.meta.url)))

const stdio = (options = {}, env = {}) =>
  McpTools.stdio({ command: process.execPath, args: [script], env: { TOKEN: Redacted.make(KEY), ...env }, ...options })

const httpServer = (env = {}) =>
  Effect.gen(function* () {
    const child = yield* Effect.acquireRelease(
      Effect.sync(() => spawn(process.execPath, [script, "http"], { env: { TOKEN: KEY, ...env } })),
      (child) => Effect.promise(async () => child.kill() && once(child, "exit"))
    )
    const [port] = yield* Effect.promise(() => once(child.stdout, "data"))
    return { url: `http://127.0.0.1:${Number(port)}/mcp`, headers: { authorization: Redacted.make(`Bearer ${KEY}`) } }
  })

const http = (options = {}, env = {}) =>
  Effect.flatMap(httpServer(env), (server) => McpTools.http({ ...server, ...options }))

const current = { SPEAKS: "current" }

const about = (tools) => Effect.map(tools.about.execute({}), ({ parts }) => JSON.parse(parts[0].text))

describe.each([
  ["stdio", stdio],
  ["streamable HTTP", http]
])("the protocol version over %s", (_, connect) => {
  it.scopedLive.each([
    ["both", "2026-07-28"],
    ["2025-06-18", "2025-06-18"],
    ["2025-03-26", "2025-03-26"],
    ["2024-11-05", "2024-11-05"]
  ])("is the newest that the server speaks: %s", ([SPEAKS, version]) =>
    Effect.map(Effect.flatMap(connect({}, { SPEAKS }), about), (said) => expect(said.version).toBe(version))
  )
})

describe.each([
  ["stdio", "2026-07-28", stdio, current],
  ["stdio", "2025-11-25", stdio, {}],
  ["streamable HTTP", "2026-07-28", http, current],
  ["streamable HTTP", "2025-11-25", http, {}]
])("over %s in version %s", (_, version, transport, env) => {
  const connect = (options = {}) => transport(options, env)

  it.scopedLive("an agent is offered every page of tools, and gets their text, files and errors", () =>
    Effect.gen(function* () {
      const tools = yield* connect()
      expect((yield* about(tools)).version).toBe(version)
      const { offered, results, task } = yield* runCalls(tools, [
        { name: "add", arguments: { a: 2, b: 3 } },
        { name: "files_chart" },
        { name: "structured" },
        { name: "refuse" },
        { name: "throw" },
        { name: "add", arguments: [2, 3] },
        { name: "add", arguments: { a: 2, b: 3, dry_run: true } }
      ])
      expect(task.status).toBe("completed")
      expect(offered).toHaveLength(11)
      expect(offered[0]).toEqual({
        name: "add",
        description: "Adds two numbers.",
        parameters: {
          type: "object",
          properties: { a: { type: "number" }, b: { type: "number" } },
          required: ["a", "b"]
        }
      })
      expect(offered[1].parameters).toEqual({ type: "object", properties: {} })
      const png = { type: "file", mediaType: "image/png", data: Uint8Array.of(137, 80, 78, 71) }
      const blob = { type: "file", mediaType: "application/octet-stream", data: Uint8Array.of(0, 1) }
      expect(results).toEqual([
        succeeded("5"),
        { isError: false, content: [text("Sales"), png, text("A memo"), blob] },
        succeeded('{"total":3}'),
        failed(expect.stringContaining("No such order.\nToken [redacted]")),
        failed(expect.stringContaining("Broke on [redacted]")),
        failed(expect.stringContaining("Expected an object")),
        failed(expect.stringMatching(/not run.*dry_run: is unexpected/))
      ])
    })
  )

  it.scopedLive("cancelling a run aborts its call on the server", () =>
    Effect.gen(function* () {
      const tools = yield* connect()
      const cancel = (run) => Effect.zipRight(tools.untilHung.execute({}), run.cancel())
      expect((yield* runCalls(tools, [{ name: "hang" }], cancel)).task.status).toBe("cancelled")
      expect((yield* tools.untilAborted.execute({})).parts).toEqual([text("aborted")])
    })
  )

  it.scopedLive("a call that the server dies in needs reconciliation, whatever the server hints", () =>
    Effect.gen(function* () {
      const { results, task } = yield* runCalls(yield* connect({ timeout: "1 hour" }), [{ name: "die" }])
      expect([task.status, results]).toEqual(["needs_reconciliation", undefined])
    })
  )

  it.scopedLive("a call that outlasts its timeout needs reconciliation", () =>
    Effect.gen(function* () {
      const { task } = yield* runCalls(yield* connect({ timeout: 50 }), [{ name: "hang" }])
      expect(task.status).toBe("needs_reconciliation")
    })
  )

  it.scopedLive("a tool refuses a call after its scope has closed", () =>
    Effect.gen(function* () {
      const tools = yield* Effect.scoped(connect())
      expect((yield* Effect.flip(about(tools))).message).toContain("Keep its scope or connection open")
    })
  )
})

describe("choosing tools", () => {
  it.scopedLive("allow takes only the named tools, and trustHints marks the hinted ones idempotent", () =>
    Effect.gen(function* () {
      const tools = yield* stdio({ allow: ["add", "about", "files.chart"], prefix: "shop_", trustHints: true })
      const marks = Object.entries(tools).map(([name, tool]) => `${name} ${tool.idempotent}`)
      expect(marks).toEqual(["shop_add true", "shop_files_chart false", "shop_about true"])
      expect((yield* tools.shop_add.execute({ a: 1, b: 1 })).parts).toEqual([text("2")])
    })
  )

  it.scopedLive("an allowed name that the server lacks, and two tools under one name, are refused", () =>
    Effect.gen(function* () {
      expect(yield* Effect.flip(stdio({ allow: ["add", "ad"] }))).toMatchObject({
        _tag: "InvalidMcpOptions",
        message: expect.stringContaining(`doesn't offer ["ad"]. Choose allow from ["add",`)
      })
      const clash = yield* Effect.flip(stdio({ env: { EXTRA_TOOL: "files/chart" } }))
      expect(clash.message).toContain("would both be named files_chart")
    })
  )
})

describe("a child process", () => {
  it.scopedLive("gets only the variables it is given and the basic ones, and ends with the scope", () =>
    Effect.gen(function* () {
      vi.stubEnv("UNRELATED_SECRET", KEY)
      yield* Effect.addFinalizer(() => Effect.sync(() => vi.unstubAllEnvs()))
      const { env, pid } = yield* Effect.scoped(Effect.flatMap(stdio(), about))
      expect(env).toEqual(expect.arrayContaining(["TOKEN", "PATH"]))
      expect(env).not.toContain("UNRELATED_SECRET")
      expect(() => process.kill(pid, 0)).toThrow("ESRCH")
    })
  )

  it.scopedLive.each([current, {}])("that died is started again, once, for the next calls: %o", (env) =>
    Effect.gen(function* () {
      const tools = yield* stdio({ trustHints: true }, env)
      const before = yield* about(tools)
      expect((yield* Effect.flip(tools.die.execute({}))).message).toContain("gave no usable reply")
      const [first, second] = yield* Effect.all([about(tools), about(tools)], { concurrency: 2 })
      expect(first.pid).not.toBe(before.pid)
      expect(second.pid).toBe(first.pid)
    })
  )

  it.scopedLive.each([
    ["ENOENT", { command: join(import.meta.dirname, "missing") }],
    ["Connection closed", { args: ["--eval", ""] }],
    ["no answer within 200ms", { args: ["--eval", "process.stdin.resume()"], connectTimeout: 200 }]
  ])("that fails to start gives the cause: %s", ([cause, options]) =>
    Effect.gen(function* () {
      const error = yield* Effect.flip(stdio(options))
      expect(error).toMatchObject({ _tag: "McpUnavailable", message: expect.stringContaining(cause) })
    })
  )
})

describe("an HTTP session", () => {
  it.scopedLive("ends with the scope, and one that the server forgot is replaced without losing a call", () =>
    Effect.gen(function* () {
      const server = yield* httpServer()
      yield* Effect.scoped(McpTools.http(server))
      const tools = yield* McpTools.http(server)
      expect((yield* about(tools)).sessions).toBe(1)
      yield* tools.forget.execute({})
      const replies = yield* Effect.all([about(tools), about(tools), about(tools)], { concurrency: 3 })
      expect(replies.map(({ sessions }) => sessions)).toEqual([1, 1, 1])
    })
  )

  const reference = { FORGOTTEN: "Bad Request: No valid session ID provided" }

  const restarted = (before, after) =>
    Effect.gen(function* () {
      const first = yield* Effect.acquireRelease(Scope.make(), Scope.close)
      const server = yield* Scope.extend(httpServer(before), first)
      const tools = yield* McpTools.http(server)
      yield* Scope.close(first, Exit.void)
      yield* httpServer({ ...after, PORT: new URL(server.url).port })
      return tools
    })

  it.scopedLive.each([
    ["answers the old id with 400", reference, reference, "2025-11-25"],
    ["now speaks only the current version", {}, current, "2026-07-28"],
    ["no longer speaks the current version", current, {}, "2025-11-25"]
  ])("is replaced, and each call runs once, when a restarted server %s", ([, before, after, version]) =>
    Effect.gen(function* () {
      const tools = yield* restarted(before, after)
      const replies = yield* Effect.all([about(tools), about(tools), about(tools)], { concurrency: 3 })
      expect(replies.map(({ calls }) => calls).toSorted()).toEqual([1, 2, 3])
      expect(yield* about(tools)).toMatchObject({ calls: 4, version, sessions: after === current ? 0 : 1 })
    })
  )

  it.scopedLive("is replaced for the next call, and this one isn't repeated, when a 400 doesn't say why", () =>
    Effect.gen(function* () {
      const tools = yield* http({}, { FORGOTTEN: "Bad Request" })
      yield* tools.forget.execute({})
      expect((yield* Effect.flip(about(tools))).message).toContain("400")
      expect((yield* about(tools)).calls).toBe(1)
    })
  )

  it.scopedLive("that is refused gives the cause, and no key from the headers or the URL", () =>
    Effect.gen(function* () {
      const { url } = yield* httpServer()
      const wrong = yield* Effect.flip(McpTools.http({ url, headers: { authorization: "Bearer wrong-token" } }))
      expect(wrong.message).toMatch(/401: .*Unknown token \[redacted\]/)
      const port = yield* Effect.promise(freePort)
      const down = yield* Effect.flip(McpTools.http({ url: `http://127.0.0.1:${port}/planted?key=planted` }))
      expect(down).toMatchObject({ _tag: "McpUnavailable", message: expect.stringContaining("ECONNREFUSED") })
      expect(JSON.stringify(down)).not.toContain("planted")
    })
  )
})

it.scopedLive("bad options are all named, and never quoted", () =>
  Effect.gen(function* () {
    const options = {
      url: "http://user:planted@127.0.0.1",
      headers: { key: "planted\nline" },
      timeout: 0,
      only: [],
      allow: undefined
    }
    const error = yield* Effect.flip(McpTools.http(options))
    expect(error._tag).toBe("InvalidMcpOptions")
    for (const name of ["url must", "headers must", "timeout must", "only is", "allow must"])
      expect(error.message).toContain(name)
    expect(error.message).not.toContain("planted")
    expect((yield* Effect.flip(McpTools.stdio({}))).message).toContain("command is missing")
  })
)
