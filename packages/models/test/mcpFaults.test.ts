import { describe, expect, it, vi } from "@effect/vitest"
import { Effect, Logger } from "effect"
import { spawn } from "node:child_process"
import { once } from "node:events"
import { join } from "node:path"
import { McpTools } from "../src/index.ts"
import { failed, runCalls, succeeded } from "./agents.ts"
import { KEY } from "./support.ts"

const script = join(import.meta.dirname, "rawMcpServer.js")
const env = { TOKEN: KEY, MODE: "production-europe" }

/** The timeout is longer than a test's, so a call that waits for it fails the test. */
const connect = (form, more = {}) =>
  Effect.gen(function* () {
    const timeout = "1 hour"
    const variables = { ...env, ...more }
    if (form === "stdio")
      return yield* McpTools.stdio({ command: process.execPath, args: [script], env: variables, timeout })
    const child = yield* Effect.acquireRelease(
      Effect.sync(() => spawn(process.execPath, [script, form], { env: variables })),
      (child) => Effect.sync(() => child.kill())
    )
    const [port] = yield* Effect.promise(() => once(child.stdout, "data"))
    const headers = { authorization: `Bearer ${KEY}` }
    return yield* McpTools.http({ url: `http://127.0.0.1:${Number(port)}/mcp`, headers, timeout })
  })

const logged = (effect) => {
  const logs = []
  const logger = Logger.replace(
    Logger.defaultLogger,
    Logger.make(({ message }) => void logs.push(String(message)))
  )
  return Effect.map(Effect.provide(effect, logger), (outcome) => ({ ...outcome, logs }))
}

describe.each(
  ["stdio", "json", "events"].flatMap((form) => [
    [form, {}],
    [form, { CURRENT: "1" }]
  ])
)("over %s %o", (form, more) => {
  it.scopedLive("a result past the limit fails only its call, and the model and the log get the size", () =>
    Effect.gen(function* () {
      const { logs, results } = yield* logged(
        runCalls(yield* connect(form, more), [
          { name: "afterBig" },
          { name: "big", arguments: { mebibytes: 33 } },
          { name: "big", arguments: { mebibytes: 33, idFirst: true } }
        ])
      )
      const size = expect.stringMatching(/took the call.* 3[\d,]{9} bytes, and the limit is 32 MiB.*don't repeat it/)
      expect(results).toEqual([succeeded("waited"), failed(size), failed(size)])
      expect(logs).toEqual([size, size])
    })
  )

  it.scopedLive("a result keeps its digits and loses the server's key, and a schema keeps its numbers", () =>
    Effect.gen(function* () {
      const { offered, results } = yield* runCalls(yield* connect(form, more), [{ name: "ids" }, { name: "leak" }])
      expect(results).toEqual([
        succeeded('{"id":"1234567890123456789","count":3,"note":"\\" 1234567890123456789"}'),
        succeeded("[redacted] in production-europe")
      ])
      expect(offered[0].parameters.maxProperties).toBeTypeOf("number")
    })
  )

  it.scopedLive("a call that is cut off, or that a gateway gave up on, needs reconciliation at once", () =>
    Effect.gen(function* () {
      const tools = yield* connect(form, more)
      const gaveUp = [
        { code: -32001, message: "Request timed out" },
        { code: -32000, message: "MCP error -32000: Connection closed" },
        { code: -32603, message: "Request timed out" },
        { code: -32603, message: "Connection closed" }
      ]
      for (const call of [...gaveUp.map((error) => ({ name: "gateway", arguments: error })), { name: "cut" }]) {
        const { logs, task } = yield* logged(runCalls(tools, [call]))
        expect([task.status, logs]).toEqual(["needs_reconciliation", [expect.stringContaining("no usable reply")]])
      }
    })
  )
})

it.scopedLive.each([
  ["empty", "1,001 pages, and the limit is 1,000"],
  ["many", "10,500 tools, and the limit is 10,000"],
  ["long", "bytes, and the limit is 33,554,432"]
])("a list of tools that never ends is refused: %s", ([LIST, words]) =>
  Effect.map(Effect.flip(connect("stdio", { LIST })), ({ message }) => expect(message).toContain(words))
)

it.scopedLive("a server's stderr is passed on without its secrets, up to a limit", () =>
  Effect.gen(function* () {
    const write = vi.spyOn(process.stderr, "write").mockReturnValue(true)
    yield* Effect.addFinalizer(() => Effect.sync(() => write.mockRestore()))
    yield* Effect.scoped(Effect.flatMap(connect("stdio"), ({ log }) => log.execute({ mebibytes: 3 })))
    expect(write.mock.calls.flat()).toEqual(["Using [redacted]\\u001b[2J\n", expect.stringContaining("over 1 MiB")])
  })
)

it.scopedLive("a schema that allows other fields takes them, but not a misspelling of its own", () =>
  Effect.gen(function* () {
    const given = [{ dry_run: true }, { steps: [{ dry_run: true }] }, { dryRun: true, other: 1 }]
    const { results } = yield* runCalls(
      yield* connect("stdio"),
      given.map((args) => ({ name: "ids", arguments: args }))
    )
    expect(results).toEqual([
      failed(expect.stringContaining('dry_run: is unexpected. Write "dryRun"')),
      failed(expect.stringContaining("steps.0.dry_run: is unexpected")),
      succeeded(expect.any(String))
    ])
  })
)
