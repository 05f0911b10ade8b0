import { MemoryStore, ModelRejected, ModelUnavailable } from "@effect-swarm/core"
import { callModel, createSwarm, wrapModel } from "@effect-swarm/core/promise"
import { connectMcp } from "@effect-swarm/models/promise"
import { ScriptedModel } from "@effect-swarm/testing"
import { describe, expect, it, onTestFinished, test } from "@effect/vitest"
import { Effect } from "effect"
import { spawn } from "node:child_process"
import { once } from "node:events"
import { mkdtempSync, readFileSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { fileURLToPath } from "node:url"
import { inspect } from "node:util"
import { bundle } from "../../../test-support/bundle.ts"
import { Models } from "../src/index.ts"
import { outcomeOf } from "./agents.ts"
import { ask, claude, json, KEY, modelAt, serve, text } from "./support.ts"

const finish = async (model, worker = {}) => {
  const swarm = createSwarm({ name: "plain", agents: { worker }, store: MemoryStore.layer, model })
  const run = await swarm.run({ scope: "test", tasks: [{ id: "a", agent: "worker", prompt: "Go." }] })
  return run.result.finally(swarm.close)
}

const taskOf = async (model, worker?) => (await finish(model, worker)).tasks[0]

const busy = new ModelUnavailable({ message: "Busy." })
const overloaded = json({ type: "error", error: { type: "error", message: "No." } }, 503)
const oslo = claude([text("Oslo")], "end_turn", { input_tokens: 1000, output_tokens: 2000 })

/** A model of one's own, which throws these errors and then answers. */
const own = (errors, more = {}) => ({
  id: "own",
  provider: "own",
  maxOutputTokens: 10,
  calls: 0,
  async generate() {
    const error = errors[this.calls++]
    if (error) throw error
    return { content: [text("Done.")], finish: "stop" }
  },
  ...more
})

describe("a plain retry", () => {
  test.each([
    ["outlasts an outage", [busy, busy], { attempts: 3, delay: 1 }, "Done.", 3],
    ["counts the first attempt", [busy, busy], { attempts: 2, delay: 1 }, "ModelUnavailable", 2],
    ["leaves what waiting won't mend", [new ModelRejected({ message: "No." })], { delay: 1 }, "ModelRejected", 1],
    ["is not there unless it is given", [busy], undefined, "ModelUnavailable", 1]
  ])("%s", async (_, errors, retry, outcome, calls) => {
    const model = own(errors, { retry })
    expect([outcomeOf(await taskOf(model)), model.calls]).toEqual([outcome, calls])
  })

  test("holds for a scripted model, also in a fallback", async () => {
    const flaky = () => ScriptedModel.make([{ error: busy }, "Done."], { retry: { delay: 1 } })
    for (const model of [flaky(), Models.fallback([own([busy]), flaky()])])
      expect(outcomeOf(await taskOf(model))).toBe("Done.")
  })

  it.scopedLive("holds for a provider's model", () =>
    Effect.gen(function* () {
      const { requests, url } = yield* serve(overloaded)
      const model = modelAt("anthropic", url, { retry: { attempts: 3, delay: "1 millis" } })
      expect([outcomeOf(yield* Effect.promise(() => taskOf(model))), requests.length]).toEqual(["ModelUnavailable", 3])
    })
  )

  test.each([3, null, { attempts: 0 }, { attempts: 1.5 }, { factor: 0.5 }, { delay: "soon" }, { tries: 3 }])(
    "of %j is refused before any call",
    async (retry) => {
      const forms = "{ attempts?, delay?, factor?, maxDelay? }"
      expect(() => Models.make("anthropic:claude-sonnet-4-6", { retry })).toThrow(`retry must be ${forms}`)
      const model = own([], { retry })
      for (const given of [model, Models.fallback([model])])
        expect((await taskOf(given)).error.message).toContain(`retry: Expected ${forms}`)
      expect(model.calls).toBe(0)
    }
  )
})

describe("callModel", () => {
  test("gives the reply, or rejects with the model's own error after one try", async () => {
    const model = ScriptedModel.make([{ error: busy }, "Oslo"], { retry: { delay: 1 } })
    await expect(callModel(model, ask())).rejects.toMatchObject({ _tag: "ModelUnavailable", message: "Busy." })
    expect((await callModel(model, ask())).content).toEqual([text("Oslo")])
    await expect(callModel(ScriptedModel.layer([]), ask())).rejects.toThrow("callModel takes a Model")
  })

  test("makes no call under a signal that has aborted", async () => {
    const model = own([])
    await expect(callModel(model, ask(), { signal: AbortSignal.abort("Enough.") })).rejects.toBe("Enough.")
    expect(model.calls).toBe(0)
  })
})

describe("wrapModel", () => {
  const logged = (model, log = []) =>
    wrapModel(model, async (inner, request, options) => {
      log.push(inner.id)
      return callModel(inner, request, options)
    })

  it.scopedLive("keeps the price, the retries, and the window and manifest that load later", () =>
    Effect.gen(function* () {
      const [{ url }, log] = [yield* serve(overloaded, oslo), []]
      const inner = modelAt("anthropic", url, { retry: { delay: 1 } })
      const model = logged(inner, log)
      const { run } = yield* Effect.promise(() => finish(model))
      expect(log).toEqual([inner.id, inner.id])
      expect(run.usage.usd).toBeCloseTo(0.033, 9)
      expect(model.contextWindow).toBeGreaterThan(100_000)
      expect(model.manifest).toEqual(inner.manifest)
    })
  )

  test("sees each try of a fallback", async () => {
    const log = []
    const model = logged(Models.fallback([own([busy], { id: "first" }), own([], { id: "second" })]), log)
    expect([outcomeOf(await taskOf(model)), log]).toEqual(["Done.", ["first", "second"]])
  })

  it.scopedLive("passes an abort on to the HTTP request", () =>
    Effect.gen(function* () {
      const controller = new AbortController()
      let hungUp
      const { url } = yield* serve((response) => {
        hungUp = once(response, "close")
        controller.abort("Enough.")
      })
      const calling = callModel(logged(modelAt("anthropic", url)), ask(), controller)
      yield* Effect.promise(() => expect(calling).rejects.toBe("Enough."))
      yield* Effect.promise(() => hungUp)
    })
  )
})

describe("connectMcp", () => {
  const script = fileURLToPath(bundle(new URL("mcpServer.js", import.meta.url)))

  const isAlive = (pid) => {
    try {
      return process.kill(pid, 0)
    } catch {
      return false
    }
  }

  const about = async (tools) => {
    const model = ScriptedModel.make([{ toolCalls: [{ name: "about" }] }, "Done."])
    await finish(model, { tools })
    return model.requests[1].messages.at(-1).results[0].content[0].text
  }

  test("gives an agent the tools of a process, which ends with close", async () => {
    const { close, tools } = await connectMcp({ command: process.execPath, args: [script] })
    onTestFinished(close)
    const { pid } = JSON.parse(await about(tools))
    expect(isAlive(pid)).toBe(true)
    await Promise.all([close(), close()])
    expect(isAlive(pid)).toBe(false)
    expect(await about(tools)).toContain("was closed")
  })

  test("leaves no process behind when it fails", async () => {
    const folder = mkdtempSync(join(tmpdir(), "swarm-test-"))
    onTestFinished(() => rmSync(folder, { recursive: true }))
    const noting = `require("fs").writeFileSync("pid", String(process.pid)); import(${JSON.stringify(script)})`
    const options = { command: process.execPath, args: ["--eval", noting], cwd: folder, allow: ["missing"] }
    await expect(connectMcp(options)).rejects.toMatchObject({ _tag: "InvalidMcpOptions" })
    expect(isAlive(Number(readFileSync(join(folder, "pid"), "utf8")))).toBe(false)
  })

  test("ends its session over HTTP with close or a failure, and keeps a refused key out of the error", async () => {
    const child = spawn(process.execPath, [script, "http"], { env: { TOKEN: KEY } })
    onTestFinished(() => void child.kill())
    const url = `http://127.0.0.1:${Number(await once(child.stdout, "data"))}/mcp`
    const connect = (key, more?) => connectMcp({ url, headers: { authorization: `Bearer ${key}` }, ...more })
    await (await connect(KEY)).close()
    await expect(connect(KEY, { allow: ["missing"] })).rejects.toMatchObject({ _tag: "InvalidMcpOptions" })
    const { close, tools } = await connect(KEY)
    expect(JSON.parse(await about(tools)).sessions).toBe(1)
    await close()
    const refusal = await connect("wrong-0123456789").catch((error) => error)
    expect(refusal._tag).toBe("McpUnavailable")
    expect(inspect(refusal)).not.toContain("wrong-0123456789")
  })

  test.each([undefined, {}, { command: "", url: "" }])("refuses %j", (options) =>
    expect(connectMcp(options)).rejects.toMatchObject({
      _tag: "InvalidMcpOptions",
      message: "Bad MCP options: give either a command or a url."
    })
  )
})
