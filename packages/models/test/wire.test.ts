import { LLMock } from "@copilotkit/aimock"
import { afterAll, beforeAll, describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { Models } from "../src/index.ts"
import * as T from "./support.ts"

const { afterCall, ask, call, modelAt, ok, serve, text, user, weather } = T
const names = Object.keys(T.providers)
const mock = new LLMock({ host: "127.0.0.1", port: 0, chunkSize: 5 })

beforeAll(async () => {
  const usage = { prompt_tokens: 30, completion_tokens: 7, input_tokens: 30, output_tokens: 7 }
  const counts = { ...usage, promptTokenCount: 30, candidatesTokenCount: 7 }
  mock.on({ hasToolResult: true }, { content: "It is sunny in Oslo.", usage: counts })
  mock.onMessage("Weather", { toolCalls: [{ name: "weather", arguments: '{"city":"Oslo"}' }], usage: counts })
  await mock.start()
})
afterAll(() => mock.stop())

/** The request that a provider receives. */
const sent = (provider, request, options = {}) =>
  Effect.gen(function* () {
    const server = yield* serve(ok[provider])
    yield* modelAt(provider, server.url, options).generate(ask(request))
    return server.requests[0]
  })

/** A first reply, and the body of the request that carries it back. */
const replayed = (provider, answer, first = {}) =>
  Effect.gen(function* () {
    const server = yield* serve(answer, ok[provider])
    const model = modelAt(provider, server.url)
    const reply = yield* model.generate(ask({ tools: [weather], ...first }))
    const stored = JSON.parse(JSON.stringify(reply.content))
    expect(reply.content).toStrictEqual(stored)
    yield* model.generate(ask({ tools: [weather], ...first, onText: undefined, messages: afterCall(provider, stored) }))
    return { reply, body: server.requests[1].body }
  })

const png = { type: "file", mediaType: "image/png", data: new Uint8Array([137, 80, 78, 71]) }
const pdf = { type: "file", mediaType: "application/pdf", filename: "a.pdf", data: new TextEncoder().encode("%PDF-1") }

describe.each([undefined, () => {}])("a provider's tool (%#)", (onText) => {
  const offering = (provider, model, id, tools) =>
    Effect.gen(function* () {
      const server = yield* serve(T.json({ error: { message: "Seen." } }, 401))
      const request = ask({ tools, providerTools: [{ id, name: "search" }], onText })
      const error = yield* Effect.flip(
        Models.make(`${provider}:${model}`, { apiKey: T.KEY, baseURL: `${server.url}/v1` }).generate(request)
      )
      return { error, requests: server.requests }
    })

  it.scopedLive.each([
    ["google", "gemini-2.5-flash", "google.google_search", [weather]],
    ["google", "gemini-3.5-flash", "google.gogle_search", [weather]],
    ["openai", "gpt-5.4", "openai.websearch", [weather]],
    ["anthropic", "claude-sonnet-4-6", "anthropic.web_search", []],
    ["openai-compatible", "qwen3:8b", "openai-compatible.search", [weather]]
  ])("is refused unsent where it, or another tool, would be left out (%j)", ([provider, model, id, tools]) =>
    Effect.gen(function* () {
      const { error, requests } = yield* offering(provider, model, id, tools)
      expect(error).toMatchObject({ _tag: "ModelRejected", message: expect.stringContaining(id) })
      expect(requests).toEqual([])
    })
  )

  it.scopedLive.each([
    ["google", "gemini-2.5-flash", "google.google_search", []],
    ["google", "gemini-3.5-flash", "google.google_search", [weather, { ...weather, name: "tides" }]],
    ["openai", "gpt-5.4", "openai.web_search", [weather]],
    ["anthropic", "claude-sonnet-4-6", "anthropic.web_search_20250305", [weather]],
    ["openrouter", "openai/gpt-5.4", "openrouter.web_search", [weather]]
  ])("is sent where all the tools are (%j)", ([provider, model, id, tools]) =>
    Effect.gen(function* () {
      const { error, requests } = yield* offering(provider, model, id, tools)
      expect([error._tag, requests.length]).toEqual(["ModelUnauthorized", 1])
    })
  )
})

describe.each(names)("%s", (provider) => {
  it.live.each(["whole", "streamed"])("makes a tool round trip, %s", (mode) =>
    Effect.gen(function* () {
      const model = modelAt(provider, mock.url)
      const pieces = []
      const shared = { tools: [weather], onText: mode === "streamed" ? (piece) => pieces.push(piece) : undefined }
      const first = yield* model.generate(ask({ ...shared, messages: [user("Weather in Oslo?")] }))
      const visible = (reply) => reply.content.filter((part) => part.type !== "reasoning")
      expect(visible(first)).toMatchObject([{ name: "weather", arguments: '{"city":"Oslo"}' }])
      const second = yield* model.generate(ask({ ...shared, messages: afterCall(provider, first.content) }))
      expect(visible(second)).toMatchObject([text("It is sunny in Oslo.")])
      expect(second.usage).toEqual({ inputTokens: 30, outputTokens: 7 })
      expect(pieces).toEqual(mode === "streamed" ? ["It is", " sunn", "y in ", "Oslo."] : [])
    })
  )

  it.scopedLive("gets only the text and calls of another provider's turn", () =>
    Effect.gen(function* () {
      const metadata = { [provider]: { signature: "SIG", thoughtSignature: "SIG", itemId: "SIG" } }
      const data = { type: "tool-call", toolCallId: "SIG", toolName: "web_search", input: "{}" }
      const turn = [
        { type: "reasoning", text: "SIG", metadata },
        { type: "provider", data },
        { ...text("Looking"), metadata }
      ]
      const body = JSON.stringify((yield* sent(provider, { messages: afterCall("other", [...turn, call]) })).body)
      expect(body).toContain("Looking")
      expect(body).toContain("Sunny")
      expect(body).not.toContain("SIG")
    })
  )

  it.scopedLive("sends images and PDFs as files, and text files as text, from prompts and tool results", () =>
    Effect.gen(function* () {
      const csv = { type: "file", mediaType: "text/csv", data: new TextEncoder().encode("å,b") }
      const files = [png, pdf, csv]
      const image = {
        anthropic: '"media_type":"image/png","data":"iVBORw=="',
        google: '"mimeType":"image/png","data":"iVBORw=="'
      }
      for (const messages of [
        [user(...files)],
        afterCall(provider, [call], files),
        afterCall(provider, [call], files, true)
      ]) {
        const body = JSON.stringify((yield* sent(provider, { messages })).body)
        expect(body).toContain(image[provider] ?? 'url":"data:image/png;base64,iVBORw=="')
        expect(body).toContain("JVBERi0x")
        expect(body).toContain("å,b")
      }
    })
  )
})

it.scopedLive("each provider gets its key, the instructions and the token limit where its API expects them", () =>
  Effect.gen(function* () {
    const bearer = { authorization: `Bearer ${T.KEY}` }
    const expected = {
      anthropic: {
        path: "/v1/messages",
        headers: { "x-api-key": T.KEY, "anthropic-version": "2023-06-01" },
        body: { max_tokens: 500, system: [text("Be brief.")], tools: [{ input_schema: weather.parameters }] }
      },
      openai: {
        path: "/v1/responses",
        headers: bearer,
        body: {
          max_output_tokens: 500,
          store: false,
          input: [{ content: "Be brief." }, {}],
          tools: [{ strict: false }]
        }
      },
      google: {
        path: "/v1beta/models/gemini-3.5-flash:generateContent",
        headers: { "x-goog-api-key": T.KEY },
        body: { generationConfig: { maxOutputTokens: 500 }, systemInstruction: { parts: [{ text: "Be brief." }] } }
      },
      openrouter: { path: "/api/v1/chat/completions", headers: bearer, body: { max_tokens: 500 } },
      "openai-compatible": {
        path: "/v1/chat/completions",
        headers: bearer,
        body: { model: "qwen3:8b", max_tokens: 500, tools: [{ type: "function", function: weather }] }
      }
    }
    for (const name of names) expect(yield* sent(name, { tools: [weather] })).toMatchObject(expected[name])
  })
)

it.scopedLive("temperature and provider options reach the server", () =>
  Effect.gen(function* () {
    const local = { temperature: 0, providerOptions: { openaiCompatible: { top_k: 20 } } }
    expect((yield* sent("openai-compatible", {}, local)).body).toMatchObject({ temperature: 0, top_k: 20 })
    const hosted = { providerOptions: { openai: { reasoningEffort: "low" } } }
    expect((yield* sent("openai", {}, hosted)).body).toMatchObject({ reasoning: { effort: "low" }, store: false })
  })
)

it.scopedLive("a file that a model can't read is named in a tool's result, and refused in a prompt", () =>
  Effect.gen(function* () {
    const zip = { ...png, mediaType: "application/zip" }
    const { body } = yield* sent("anthropic", { messages: afterCall("anthropic", [call], [zip]) })
    expect(body.messages[2].content[0].content).toContain("application/zip")
    expect((yield* Effect.flip(sent("anthropic", { messages: [user(zip)] })))._tag).toBe("ModelRejected")
  })
)

it.scopedLive("usage that a server leaves out is unknown, not zero", () =>
  Effect.gen(function* () {
    const server = yield* serve(T.chat({ content: "ok" }, "stop", {}))
    for (const provider of ["openrouter", "openai-compatible"]) {
      expect(yield* modelAt(provider, server.url).generate(ask())).toEqual({ content: [text("ok")], finish: "stop" })
    }
  })
)

it.scopedLive("a reply cut off by the token limit says so", () =>
  Effect.gen(function* () {
    const cut = {
      anthropic: T.claude([text("Hel")], "max_tokens"),
      openai: T.responses([], { incomplete_details: { reason: "max_output_tokens" } }),
      google: T.gemini([{ text: "Hel" }], "MAX_TOKENS"),
      openrouter: T.chat({ content: "" }, "length"),
      "openai-compatible": T.chat({ content: "Hel" }, "length")
    }
    for (const name of names) {
      expect((yield* modelAt(name, (yield* serve(cut[name])).url).generate(ask())).finish).toBe("length")
    }
  })
)

it.scopedLive.each(["openrouter", "openai-compatible"])("%s streams malformed arguments as written", (provider) =>
  Effect.gen(function* () {
    const broken = { index: 0, id: "a", type: "function", function: { name: "weather", arguments: '{"city": Oslo' } }
    const server = yield* serve(T.events([T.chatChunk({ tool_calls: [broken] }), T.chatChunk({}, "tool_calls")]))
    const reply = yield* modelAt(provider, server.url).generate(ask({ tools: [weather], onText() {} }))
    expect(reply.content).toMatchObject([{ arguments: '{"city": Oslo' }])
    expect(server.requests[0].body.stream_options).toEqual({ include_usage: true })
  })
)

describe("Anthropic", () => {
  const thinking = { type: "thinking", thinking: "Hm.", signature: "SIG" }
  const use = { type: "tool_use", id: "toolu_1", name: "weather", input: { city: "Oslo" } }

  it.scopedLive("gets its thinking back with the signature, from a whole or a streamed reply", () =>
    Effect.gen(function* () {
      const streamed = T.events([
        T.claudeStart,
        { type: "content_block_start", index: 0, content_block: { type: "thinking", thinking: "" } },
        { type: "content_block_delta", index: 0, delta: { type: "thinking_delta", thinking: "Hm." } },
        { type: "content_block_delta", index: 0, delta: { type: "signature_delta", signature: "SIG" } },
        { type: "content_block_stop", index: 0 },
        { type: "content_block_start", index: 1, content_block: { ...use, input: {} } },
        { type: "content_block_delta", index: 1, delta: { type: "input_json_delta", partial_json: '{"city":"Oslo"}' } },
        { type: "content_block_stop", index: 1 },
        { type: "message_delta", delta: { stop_reason: "tool_use" }, usage: { output_tokens: 5 } },
        { type: "message_stop" }
      ])
      const results = [
        yield* replayed("anthropic", T.claude([thinking, use], "tool_use")),
        yield* replayed("anthropic", streamed, { onText: () => expect.unreachable() })
      ]
      for (const { body } of results) expect(body.messages[1].content).toEqual([thinking, use])
    })
  )

  it.scopedLive("runs its own tools, pauses, and gets their calls and results back", () =>
    Effect.gen(function* () {
      const search = { type: "server_tool_use", id: "srvtoolu_1", name: "web_search", input: { query: "Oslo" } }
      const page = {
        type: "web_search_result",
        url: "https://example.com",
        title: "Oslo",
        encrypted_content: "E",
        page_age: null
      }
      const found = { type: "web_search_tool_result", tool_use_id: "srvtoolu_1", content: [page] }
      const providerTools = [{ id: "anthropic.web_search_20250305", name: "web_search", args: { maxUses: 2 } }]
      const { reply, body } = yield* replayed("anthropic", T.claude([search, found], "pause_turn"), { providerTools })
      expect(reply.finish).toBe("paused")
      expect(new Set(reply.content.map((part) => part.type))).toEqual(new Set(["provider"]))
      expect(body.tools[1]).toEqual({ type: "web_search_20250305", name: "web_search", max_uses: 2 })
      expect(body.messages[1].content).toEqual([search, found])
      expect((yield* Effect.flip(sent("google", { providerTools }))).message).toContain(
        "can't run anthropic.web_search"
      )
    })
  )

  it.scopedLive("prompts are marked for caching after the instructions and at the end, unless that is off", () =>
    Effect.gen(function* () {
      const request = { tools: [weather], messages: afterCall("anthropic", [call]) }
      const marks = ({ body }) => JSON.stringify(body).split('"cache_control":{"type":"ephemeral"}').length - 1
      const marked = yield* sent("anthropic", request)
      expect(marked.body.system[0]).toHaveProperty("cache_control")
      expect(marked.body.messages[2].content[0]).toHaveProperty("cache_control")
      expect(marks(marked)).toBe(2)
      expect(marks(yield* sent("openrouter", request))).toBe(2)
      expect(marks(yield* sent("anthropic", request, { promptCaching: false }))).toBe(0)
    })
  )

  it.scopedLive("cached tokens count as part of the input", () =>
    Effect.gen(function* () {
      const usage = {
        input_tokens: 10,
        output_tokens: 5,
        cache_read_input_tokens: 200,
        cache_creation_input_tokens: 30
      }
      const server = yield* serve(T.claude([text("ok")], "end_turn", usage))
      const reply = yield* modelAt("anthropic", server.url).generate(ask())
      expect(reply.usage).toEqual({ inputTokens: 240, outputTokens: 5, cacheReadTokens: 200, cacheWriteTokens: 30 })
    })
  )

  it.scopedLive("a thinking budget stays inside the tokens that a call reserves", () =>
    Effect.gen(function* () {
      const options = { providerOptions: { anthropic: { thinking: { type: "enabled", budgetTokens: 10_000 } } } }
      const { maxOutputTokens } = modelAt("anthropic", "http://127.0.0.1", options)
      expect(maxOutputTokens).toBe(18_192)
      expect((yield* sent("anthropic", { maxOutputTokens }, options)).body.max_tokens).toBe(18_192)
      expect(() => modelAt("anthropic", "http://127.0.0.1", { ...options, maxOutputTokens: 900 })).toThrow(
        "thinking budget"
      )
    })
  )

  it.scopedLive("a history holds no malformed arguments or blank text, and its tools are declared but forbidden", () =>
    Effect.gen(function* () {
      const messages = afterCall("anthropic", [text("\n"), { ...call, arguments: "{oops" }], [text("Bad JSON")], true)
      const { body } = yield* sent("anthropic", { messages })
      expect(body.messages[1].content).toEqual([{ ...use, id: "call_1", input: {} }])
      expect(body.messages[2].content).toMatchObject([{ tool_use_id: "call_1", is_error: true, content: "Bad JSON" }])
      expect(body).toMatchObject({ tools: [{ name: "weather" }], tool_choice: { type: "none" } })
      expect((yield* sent("openai-compatible", { messages })).body).not.toHaveProperty("tools")
    })
  )
})

it.scopedLive("OpenAI gets its reasoning back encrypted, not by reference", () =>
  Effect.gen(function* () {
    const reasoning = { type: "reasoning", id: "rs_1", encrypted_content: "SIG", summary: [] }
    const use = { type: "function_call", id: "fc_1", call_id: "theirs", name: "weather", arguments: "{}" }
    const details = { input_tokens_details: { cached_tokens: 4 }, output_tokens_details: { reasoning_tokens: 3 } }
    const usage = { input_tokens: 10, output_tokens: 5, ...details }
    const { reply, body } = yield* replayed("openai", T.responses([reasoning, use], { usage }))
    expect(reply.usage).toEqual({ inputTokens: 10, outputTokens: 5, cacheReadTokens: 4, reasoningTokens: 3 })
    expect(body.include).toContain("reasoning.encrypted_content")
    expect(body.input.slice(2)).toMatchObject([
      { type: "reasoning", encrypted_content: "SIG" },
      { type: "function_call", call_id: "theirs" },
      { type: "function_call_output", call_id: "theirs", output: "Sunny" }
    ])
  })
)

it.scopedLive("Gemini gets its thought signature back on the call, and its thoughts count as output", () =>
  Effect.gen(function* () {
    const part = { functionCall: { name: "weather", args: { city: "Oslo" } }, thoughtSignature: "SIG" }
    const usage = { promptTokenCount: 10, candidatesTokenCount: 5, thoughtsTokenCount: 20 }
    const { reply, body } = yield* replayed("google", T.gemini([part], "STOP", usage))
    expect(reply.usage).toEqual({ inputTokens: 10, outputTokens: 25, reasoningTokens: 20 })
    expect(body.contents[1].parts).toMatchObject([part])
  })
)

it.scopedLive("OpenRouter gets its reasoning details back", () =>
  Effect.gen(function* () {
    const reasoning_details = [{ type: "reasoning.text", text: "Hm.", signature: "SIG", format: "anthropic-claude-v1" }]
    const tool_calls = [{ id: "a", type: "function", function: { name: "weather", arguments: "{}" } }]
    const { body } = yield* replayed(
      "openrouter",
      T.chat({ content: null, reasoning_details, tool_calls }, "tool_calls")
    )
    expect(body.messages[2]).toMatchObject({ reasoning_details, tool_calls: [{ id: "a" }] })
  })
)
