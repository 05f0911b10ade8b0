import { expect, it } from "@effect/vitest"
import { createGoogleGenerativeAI } from "ai-sdk-7-google"
import { Effect } from "effect"
import { Models } from "../src/index.ts"
import {
  afterCall,
  ask,
  call,
  chat,
  gemini,
  KEY,
  modelAt,
  ok,
  serve,
  serveWith,
  text,
  user,
  weather
} from "./support.ts"

const compatible = "openai-compatible"
const png = { type: "file", mediaType: "image/png", data: Uint8Array.of(1, 2, 3) }

it.scopedLive("a user's dialect decides what a compatible server is sent", () =>
  Effect.gen(function* () {
    const { requests, url } = yield* serve(ok[compatible])
    const messages = [...afterCall(compatible, [call], [png]), user("And?")]
    const request = ask({ messages, tools: [weather], outputSchema: { ...weather.parameters } })
    const dialect = { files: [], callIds: /^\w{9}$/, userAfterResult: false, outputSchema: "always" }
    for (const options of [{}, { dialect }]) yield* modelAt(compatible, url, options).generate(request)
    const [usual, own] = requests.map(({ body }) => ({
      roles: body.messages.map(({ role }) => role).join(" "),
      id: body.messages[3].tool_call_id,
      hasImage: JSON.stringify(body).includes("image_url"),
      format: body.response_format?.type
    }))
    expect(usual).toEqual({ roles: "system user assistant tool user", id: "call_1", hasImage: true })
    expect(own).toEqual({
      roles: "system user assistant tool assistant user",
      id: expect.stringMatching(/^\w{9}$/),
      hasImage: false,
      format: "json_schema"
    })
  })
)

it("a dialect with a wrong field or value is refused by name", () => {
  const making = (dialect) => () => modelAt(compatible, "http://127.0.0.1", { dialect })
  expect(making({ file: [] })).toThrow("file is unexpected")
  expect(making({ thinking: true })).toThrow(/thinking.*"dropped", "kept", "bound"/)
})

it.scopedLive("Gemini is sent the values of a record, and its compatible endpoint a signature for any first call", () =>
  Effect.gen(function* () {
    const { requests, url } = yield* serve(ok.google, ok[compatible])
    const tags = { type: "object", additionalProperties: { type: "string" } }
    const parameters = { type: "object", properties: { tags } }
    yield* modelAt("google", url).generate(ask({ tools: [{ ...weather, parameters }] }))
    expect(requests[0].body.tools[0].functionDeclarations[0].parametersJsonSchema).toEqual(parameters)

    const model = Models.make(`${compatible}:gemini-3.5-flash`, { apiKey: KEY, baseURL: url })
    yield* model.generate(ask({ messages: afterCall("anthropic", [call]) }))
    expect(requests[1].body.messages[2].tool_calls[0].extra_content).toEqual({
      google: { thought_signature: "skip_thought_signature_validator" }
    })
  })
)

it.scopedLive.each([
  ["vLLM", { "/v1/models": { data: [{ id: "qwen3:8b", max_model_len: 16_384 }] } }],
  ["LM Studio", { "/api/v0/models": { data: [{ id: "qwen3:8b", state: "loaded", loaded_context_length: 16_384 }] } }]
])("%s is asked for its window once a prompt is large", ([, pages]) =>
  Effect.gen(function* () {
    const model = modelAt(compatible, (yield* serveWith(pages, chat({ content: "ok" }))).url)
    yield* model.generate(ask())
    expect(model.contextWindow).toBeUndefined()
    yield* model.generate(ask({ messages: [user("Tea and cake. ".repeat(400))] }))
    expect(model.contextWindow).toBe(16_384)
  })
)

it.scopedLive("a prompt that an unknown server counts far too low, or no higher than the last, was cut", () =>
  Effect.gen(function* () {
    const counting = (prompt_tokens) =>
      chat({ content: "ok" }, "stop", { usage: { prompt_tokens, completion_tokens: 1 } })
    const page = user("Tea and cake. ".repeat(700))
    const { url } = yield* serve(counting(500), counting(2800), counting(2810), counting(500))
    const model = modelAt(compatible, url)
    const cut = { _tag: "ContextOverflow", message: expect.stringContaining("cut the prompt") }
    expect(yield* Effect.flip(model.generate(ask({ messages: [page] })))).toMatchObject(cut)
    const { content } = yield* model.generate(ask({ messages: [page] }))
    const messages = [page, { role: "assistant", provider: compatible, content }, page]
    expect(yield* Effect.flip(model.generate(ask({ messages })))).toMatchObject(cut)
    const trusted = modelAt(compatible, url, { dialect: { cutsPrompts: false } })
    expect((yield* trusted.generate(ask({ messages }))).content).toEqual([text("ok")])
  })
)

it.scopedLive("files and reasoning pass through an AI SDK 7 model both ways", () =>
  Effect.gen(function* () {
    const inlineData = { mimeType: "image/png", data: "AQID" }
    const parts = [
      { text: "Hm.", thought: true },
      { inlineData, thought: true, thoughtSignature: "c2ln" },
      { text: "A map." },
      { inlineData }
    ]
    const { requests, url } = yield* serve(gemini(parts))
    const model = Models.fromAiSdk(createGoogleGenerativeAI({ apiKey: KEY, baseURL: url })("gemini-3.5-flash"))
    const asked = user("Draw this.", png)
    const { content } = yield* model.generate(ask({ messages: [asked] }))
    expect(content).toMatchObject([{ type: "reasoning", text: "Hm." }, { type: "reasoning" }, text("A map."), png])
    yield* model.generate(ask({ messages: [asked, { role: "assistant", provider: "google", content }, user("More.")] }))
    expect(requests[1].body.contents.slice(0, 2).map((turn) => turn.parts)).toEqual([
      [{ text: "Draw this." }, { inlineData }],
      parts
    ])
  })
)
