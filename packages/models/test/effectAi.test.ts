import { AiError, LanguageModel, Tool } from "@effect/ai"
import { expect, it } from "@effect/vitest"
import { Effect, Fiber, Option, Stream, TestClock } from "effect"
import { inspect } from "node:util"
import { InvalidModel, Models } from "../src/index.ts"
import { afterCall, ask, KEY, text, weather } from "./support.ts"

const usage = { inputTokens: 10, outputTokens: 5, totalTokens: 15 }
const finish = { type: "finish", reason: "stop", usage }
const metadata = { anthropic: { type: "thinking", signature: "SIG" } }

/** A real LanguageModel service over a scripted provider. */
const adapt = (parts, options = {}) =>
  Effect.gen(function* () {
    const seen = []
    const answer = (request) => (seen.push(request), Effect.isEffect(parts) ? parts : Effect.succeed(parts))
    const service = yield* LanguageModel.make({
      generateText: answer,
      streamText: (request) => Stream.fromIterableEffect(answer(request))
    })
    return { seen, model: Models.fromEffectAi(service, { id: "anthropic:claude-sonnet-4-6", ...options }) }
  })

it.live("a tool round trip keeps signatures, offers the JSON Schema and passes bad arguments on", () =>
  Effect.gen(function* () {
    const call = { type: "tool-call", id: "a", name: "weather", params: { city: 5 } }
    const { model, seen } = yield* adapt([{ type: "reasoning", text: "Hm.", metadata }, call, finish])
    const reply = yield* model.generate(ask({ tools: [weather] }))
    expect(reply.content[1]).toMatchObject({ type: "tool-call", id: "a", name: "weather", arguments: '{"city":5}' })
    expect(reply.usage).toEqual({ inputTokens: 10, outputTokens: 5 })
    expect(Tool.getJsonSchema(seen[0].tools[0])).toEqual(weather.parameters)
    expect(Tool.getDescription(seen[0].tools[0])).toBe(weather.description)

    yield* model.generate(ask({ tools: [weather], messages: afterCall(model.provider, reply.content) }))
    expect(seen[1].prompt.content).toMatchObject([
      { role: "system", content: "Be brief." },
      { role: "user" },
      {
        content: [
          { type: "reasoning", options: metadata },
          { id: "a", params: { city: 5 } }
        ]
      },
      { content: [{ id: "a", result: "Sunny", isFailure: false }] }
    ])
    expect((yield* model.price(1)).input).toBe(3)
  })
)

it.live("a stream passes its text on, and keeps signatures and cached tokens", () =>
  Effect.gen(function* () {
    const cached = { anthropic: { usage: { cache_creation_input_tokens: 30 } } }
    const { model } = yield* adapt([
      { type: "reasoning-start", id: "0" },
      { type: "reasoning-delta", id: "0", delta: "Hm.", metadata },
      { type: "reasoning-end", id: "0" },
      { type: "text-start", id: "1" },
      ...["Hel", "lo"].map((delta) => ({ type: "text-delta", id: "1", delta })),
      { ...finish, reason: "pause", usage: { ...usage, cachedInputTokens: 200 }, metadata: cached }
    ])
    const pieces = []
    expect(yield* model.generate(ask({ onText: (piece) => pieces.push(piece) }))).toMatchObject({
      content: [{ type: "reasoning", text: "Hm.", metadata }, text("Hello")],
      finish: "paused",
      usage: { inputTokens: 240, outputTokens: 5, cacheReadTokens: 200, cacheWriteTokens: 30 }
    })
    expect(pieces).toEqual(["Hel", "lo"])
  })
)

it.live("errors get their tags, without the key that they carry", () =>
  Effect.gen(function* () {
    const request = {
      method: "POST",
      url: "http://127.0.0.1",
      urlParams: [],
      hash: Option.none(),
      headers: { "x-api-key": KEY }
    }
    const where = { module: "M", method: "m", request }
    const status = (status, headers = {}) =>
      new AiError.HttpResponseError({
        ...where,
        reason: "StatusCode",
        response: { status, headers },
        body: `No: ${KEY}`
      })
    const cases = [
      [status(401), { _tag: "ModelUnauthorized" }],
      [status(429, { "retry-after": "3" }), { _tag: "ModelUnavailable", retryAfter: 3000 }],
      [
        new AiError.HttpRequestError({ ...where, reason: "Transport", cause: new Error(KEY) }),
        { _tag: "ModelReplyLost" }
      ],
      [[{ ...finish, reason: "content-filter" }], { _tag: "ModelRefusal" }],
      [[{ type: "tool-call", id: "a", name: "unheard_of", params: {} }, finish], { _tag: "ModelReplyLost" }]
    ]
    for (const [outcome, expected] of cases) {
      for (const onText of [undefined, () => {}]) {
        const error = yield* Effect.flip((yield* adapt(outcome)).model.generate(ask({ tools: [weather], onText })))
        expect(error).toMatchObject(expected)
        expect(inspect(error, { depth: 9 })).not.toContain("planted")
      }
    }
  })
)

it.effect.each([undefined, () => {}])("silence times out (%#)", (onText) =>
  Effect.gen(function* () {
    const { model } = yield* adapt(Effect.never, { silenceTimeout: "1 minute" })
    const fiber = yield* Effect.fork(Effect.flip(model.generate(ask({ onText }))))
    while (Option.isNone(yield* Fiber.poll(fiber))) yield* TestClock.adjust("1 minute")
    expect((yield* Fiber.join(fiber)).message).toContain("silent for 1m")
  })
)

it.live("a stream that never ends fails at its limit", () =>
  Effect.gen(function* () {
    const piece = { type: "tool-params-delta", id: "a", delta: "x".repeat(2 ** 20) }
    const service = yield* LanguageModel.make({
      generateText: () => Effect.never,
      streamText: () => Stream.repeatValue(piece)
    })
    const error = yield* Effect.flip(Models.fromEffectAi(service, { id: "a:b" }).generate(ask({ onText() {} })))
    expect(error).toMatchObject({
      _tag: "ModelReplyLost",
      message: expect.stringContaining("the limit is 1,080,576 bytes")
    })
  })
)

it("it needs the service and an id", () => {
  expect(() => Models.fromEffectAi(LanguageModel.LanguageModel, { id: "a:b" })).toThrow(InvalidModel)
  expect(() => Models.fromEffectAi({ generateText() {} }, {})).toThrow("id is missing")
})
