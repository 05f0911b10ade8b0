import { once } from "node:events"
import { createServer } from "node:http"
import { inspect } from "node:util"
import { MemoryStore, ModelRejected, Swarm } from "@effect-swarm/core"
import { Models } from "@effect-swarm/models"
import { ScriptedModel } from "@effect-swarm/testing"
import { expect, it } from "@effect/vitest"
import { Cause, Effect, HashMap, Layer, Logger, LogLevel, Metric, Option, Schedule, Stream, Tracer } from "effect"
import { ask, call, key } from "./support.ts"

/** Runs one task with a tracer and a logger that keep everything. */
const observe = (options, model, tasks = ask) =>
  Effect.gen(function* () {
    const [spans, logs] = [[], []]
    const native = yield* Effect.tracer
    const tracer = Tracer.make({
      context: (run) => run(),
      span: (...args) => spans[spans.push(native.span(...args)) - 1]
    })
    const definition = Swarm.define({ name: "test", ...options })
    const observers = Layer.mergeAll(
      Layer.setTracer(tracer),
      Logger.replace(
        Logger.defaultLogger,
        Logger.make((log) => logs.push(log))
      ),
      Logger.minimumLogLevel(LogLevel.All)
    )
    return yield* Effect.gen(function* () {
      const swarm = yield* definition
      const snapshot = yield* (yield* swarm.run({ ...key, tasks })).result
      return { spans, logs, snapshot, exported: Array.from(yield* Stream.runCollect(swarm.export(key))) }
    }).pipe(Effect.provide(definition.layer.pipe(Layer.provide([MemoryStore.layer, model]), Layer.provide(observers))))
  })

const agents = {
  a: { tools: { look: { description: "", execute: () => Effect.as(Effect.log("looking"), "private result") } } }
}
const scripted = (id) =>
  ScriptedModel.layer([{ ...call("look"), usage: { inputTokens: 7, outputTokens: 3 } }, "ok"], {
    id,
    price: { input: 1, output: 1 }
  })
const attributesOf = (span) => Object.fromEntries(span.attributes)

it.live("traces a run, its attempts, model calls and tool calls, without content, and labels logs", () =>
  Effect.gen(function* () {
    const { logs, spans } = yield* observe({ agents }, scripted("m"))
    expect(spans.map((span) => [span.name, Option.getOrUndefined(span.parent)?.name])).toEqual([
      ["run test", undefined],
      ["invoke_agent a", "run test"],
      ["chat m", "invoke_agent a"],
      ["execute_tool look", "invoke_agent a"],
      ["chat m", "invoke_agent a"]
    ])
    expect(attributesOf(spans[2])).toMatchObject({
      "gen_ai.operation.name": "chat",
      "gen_ai.request.model": "m",
      "gen_ai.usage.input_tokens": 7
    })
    expect(attributesOf(spans[3])).toMatchObject({ "gen_ai.tool.name": "look" })
    expect(JSON.stringify(spans.map(attributesOf))).not.toMatch(/private|Go\./)
    const { annotations } = logs.find(({ message }) => message[0] === "looking")
    expect(Object.fromEntries(HashMap.toEntries(annotations))).toEqual({ ...key, taskId: "t" })
  })
)

it.live("keeps a secret in an error out of the spans", () =>
  Effect.gen(function* () {
    const verify = () => Promise.reject(new Error("No entry for sk-live-4711."))
    const { spans } = yield* observe(
      { agents: { a: { ...agents.a, toolsContext: "sk-live-4711", verify } } },
      scripted("m")
    )
    const recorded = Cause.pretty(spans[1].status.exit.cause, { renderErrorCause: true })
    expect(recorded).toContain("No entry for [redacted].")
    expect(inspect(spans[1].status.exit, { depth: 8 }) + recorded).not.toContain("sk-live")
  })
)

it.live("puts content on spans when asked", () =>
  Effect.gen(function* () {
    const { spans } = yield* observe({ agents, traceContent: true }, scripted("m"))
    expect(attributesOf(spans[2])["gen_ai.input.messages"]).toContain("Go.")
    expect(attributesOf(spans[3])["gen_ai.tool.call.result"]).toContain("private result")
  })
)

it.live("writes a model call as OpenTelemetry's GenAI conventions do", () =>
  Effect.gen(function* () {
    const script = [call("look"), { error: new ModelRejected({ message: "No." }) }]
    const model = ScriptedModel.layer(script, { id: "google:gemini-3.5-flash", provider: "google" })
    const { spans } = yield* observe({ agents, traceContent: true }, model)
    const [first, second] = spans.filter(({ name }) => name === "chat gemini-3.5-flash").map(attributesOf)
    expect(first).toMatchObject({
      "gen_ai.provider.name": "gcp.gemini",
      "gen_ai.request.model": "gemini-3.5-flash",
      "gen_ai.response.finish_reasons": ["tool_call"]
    })
    const made = {
      role: "assistant",
      parts: [{ type: "tool_call", id: expect.any(String), name: "look", arguments: {} }]
    }
    expect(JSON.parse(first["gen_ai.output.messages"])).toEqual([{ ...made, finish_reason: "tool_call" }])
    expect(JSON.parse(second["gen_ai.input.messages"])).toEqual([
      { role: "user", parts: [{ type: "text", content: "Go." }] },
      made,
      { role: "tool", parts: [{ type: "tool_call_response", id: expect.any(String), response: "private result" }] }
    ])
    expect([first["error.type"], second["error.type"]]).toEqual([undefined, "ModelRejected"])
  })
)

it.live("counts tokens, cost, commits and queued tasks", () =>
  Effect.gen(function* () {
    const read = (name, model) =>
      Effect.map(
        Metric.snapshot,
        (pairs) =>
          pairs.find(({ metricKey }) => metricKey.name === name && metricKey.tags[0]?.value === model).metricState
      )
    const depth = {
      execute: () => Effect.map(Effect.delay(read("effect_swarm_queued_tasks"), 1), ({ count }) => count)
    }
    const tasks = [
      { id: "depth", reducer: "depth" },
      { ...ask[0], dependsOn: ["depth"] }
    ]
    const { snapshot } = yield* observe({ agents, reducers: { depth } }, scripted("counted"), tasks)
    expect([snapshot.tasks[0].result.output, (yield* read("effect_swarm_queued_tasks")).count]).toEqual([1, 0])
    expect((yield* read("effect_swarm_tokens", "counted")).count).toBe(snapshot.run.usage.tokens)
    expect((yield* read("effect_swarm_cost_usd", "counted")).count).toBeCloseTo(snapshot.run.usage.usd, 9)
    expect((yield* read("effect_swarm_commit_ms")).count).toBeGreaterThan(3)
  })
)

it.scopedLive.each([401, 400, 200])(
  "keeps a planted key out of every event, log, span and error, when a server echoes it with %i",
  (status) =>
    Effect.gen(function* () {
      const apiKey = "planted-0123456789-secret"
      const received = []
      const server = createServer((request, response) => {
        received.push(request.headers["x-api-key"])
        response.writeHead(status, { "content-type": "application/json" })
        response.end(JSON.stringify({ type: "error", error: { type: "error", message: `Bad key ${received.at(-1)}` } }))
      }).listen(0, "127.0.0.1")
      yield* Effect.addFinalizer(() => Effect.sync(() => server.close()))
      yield* Effect.promise(() => once(server, "listening"))
      const model = Models.layer("anthropic:claude-sonnet-4-6", {
        apiKey,
        baseURL: `http://127.0.0.1:${server.address().port}/v1`,
        retry: Schedule.stop
      })
      const seen = yield* observe({ agents, traceContent: true }, model)
      expect([received, seen.snapshot.tasks[0].status]).toEqual([[apiKey], "failed"])
      expect(inspect(seen, { depth: 12, showHidden: true, maxStringLength: null, customInspect: false })).not.toContain(
        apiKey
      )
    })
)
