import { expect, it } from "@effect/vitest"
import { Effect, Fiber, Schedule } from "effect"
import { outcomeOf, runTasks } from "./agents.ts"
import {
  ask,
  chat,
  chatUsage,
  events,
  frame,
  gemini,
  json,
  modelAt,
  ok,
  opening,
  providers,
  responses,
  said,
  serve
} from "./support.ts"

const half = "The answer is"
const geminiReasons = [
  "UNEXPECTED_TOOL_CALL",
  "MALFORMED_RESPONSE",
  "MALFORMED_FUNCTION_CALL",
  "LANGUAGE",
  "OTHER",
  "NEW"
]

const streamedByGemini = (finishReason) =>
  events([
    {
      candidates: [{ content: { role: "model", parts: [{ text: half }] }, finishReason }],
      usageMetadata: { promptTokenCount: 10, candidatesTokenCount: 5 }
    }
  ])

const incomplete = {
  type: "response.incomplete",
  response: {
    status: "incomplete",
    incomplete_details: null,
    output: [],
    usage: { input_tokens: 10, output_tokens: 5 }
  }
}

const routed = (native_finish_reason) =>
  json({
    choices: [{ message: { role: "assistant", content: half }, finish_reason: "stop", native_finish_reason }],
    usage: chatUsage
  })

it.scopedLive.each(
  [
    ...geminiReasons.map((reason) => ["google", reason, gemini([{ text: half }], reason)]),
    ["google", "LANGUAGE", streamedByGemini("LANGUAGE"), { onToken: () => {} }],
    ["openai", "incomplete", events([incomplete]), { onToken: () => {} }],
    ["openrouter", "MALFORMED_FUNCTION_CALL", routed("MALFORMED_FUNCTION_CALL")],
    ["openai-compatible", "abort", chat({ content: half }, "abort")],
    ["openai-compatible", "insufficient_system_resource", chat({ content: half }, "insufficient_system_resource")],
    ...["failed", "incomplete"].map((status) => [
      "openai",
      status,
      responses([said({ type: "output_text", text: half, annotations: [] })], { status })
    ])
  ].map(([provider, reason, reply, options]) => ({ provider, reason, reply, options }))
)(
  "a reply that $provider ends with $reason is paid for, asked for again, and never the result",
  ({ options, provider, reason, reply }) =>
    Effect.gen(function* () {
      const { url } = yield* serve(reply)
      const { run, tasks } = yield* runTasks({ model: modelAt(provider, url, { retry: Schedule.once }) }, options)
      expect(tasks[0].error).toMatchObject({ _tag: "ModelReplyLost", message: expect.stringContaining(reason) })
      expect(run.usage).toMatchObject({ modelCalls: 2, tokens: 30, unknown: { modelCalls: 0 } })
    })
)

it.scopedLive.each(["eos", "end_turn", null])("a compatible server's %s ends a whole reply", (reason) =>
  Effect.gen(function* () {
    const { url } = yield* serve(chat({ content: "Oslo" }, reason))
    expect(outcomeOf((yield* runTasks({ model: modelAt("openai-compatible", url) })).tasks[0])).toBe("Oslo")
  })
)

it.scopedLive("a call outlasts fetch's limits on the wait for headers and on a gap in the body", () =>
  Effect.gen(function* () {
    const idle = yield* serve(() => {})
    yield* Effect.promise(() => fetch(idle.url))
    const key = Symbol.for("undici.globalDispatcher.1")
    const usual = globalThis[key]
    const hasty = (globalThis[key] = new usual.constructor({ headersTimeout: 1, bodyTimeout: 1 }))
    yield* Effect.addFinalizer(() => Effect.promise(() => ((globalThis[key] = usual), hasty.destroy())))

    const endings = []
    const start = Effect.fnUntraced(function* (provider, answer, request) {
      const { arrived, url } = yield* serve(answer)
      return yield* Effect.zipLeft(Effect.fork(modelAt(provider, url).generate(request)), arrived)
    })
    const calls = yield* Effect.forEach(Object.keys(providers), (provider) =>
      start(provider, (response) => endings.push(() => ok[provider](response)), ask())
    )
    const last = frame({ candidates: [{ finishReason: "STOP" }] })
    const gap = events(opening.google, (response) => endings.push(() => response.end(last)))
    calls.push(yield* start("google", gap, ask({ onText: () => {} })))
    // The second starts after every timer of the calls, and so ends after them.
    for (const _ of [1, 2]) {
      const { cause } = yield* Effect.promise(() => fetch(idle.url, { method: "POST", body: "{}" }).catch((e) => e))
      expect(cause.code).toBe("UND_ERR_HEADERS_TIMEOUT")
    }
    for (const end of endings) end()
    const replies = yield* Effect.forEach(calls, Fiber.join)
    expect(replies.map(({ content }) => content[0].text)).toEqual(["ok", "ok", "ok", "ok", "ok", "Hel"])
  })
)
