import { expect, it } from "@effect/vitest"
import { calcPrice, extractUsage, findProvider } from "@pydantic/genai-prices"
import { Effect } from "effect"
import { Models } from "../src/index.ts"
import { outcomeOf, runTasks } from "./agents.ts"
import { chat, chatChunk, chatUsage, events, gemini, KEY, modelAt, ok, serve } from "./support.ts"

/** One reply in both forms, with the definition's options that ask for each. */
const bothWays = (usage) => [
  [chat({ content: "ok" }, "stop", { usage }), {}],
  [events([chatChunk({ content: "ok" }, "stop"), { id: "c", choices: [], usage }]), { onToken: () => {} }]
]

it.scopedLive.each(bothWays({ ...chatUsage, cost: 0.018 }))(
  "a cost that OpenRouter reports counts, and is expected of the next call: %#",
  ([reply, options]) =>
    Effect.gen(function* () {
      const { requests, url } = yield* serve(reply)
      const model = modelAt("openrouter", url, { maxOutputTokens: 256 })
      const { run } = yield* runTasks({ model }, { count: 20, budget: { usd: 0.05 }, ...options })
      expect(requests).toHaveLength(2)
      expect(run.usage.usd).toBeCloseTo(0.036, 9)
    })
)

it.scopedLive.each(bothWays({ prompt_tokens: 100, completion_tokens: 20, total_tokens: 3120 }))(
  "tokens that a server counts only in its total are output: %#",
  ([reply, options]) =>
    Effect.gen(function* () {
      const model = modelAt("openai-compatible", (yield* serve(reply)).url, { price: { input: 1, output: 10 } })
      const { run } = yield* runTasks({ model }, options)
      expect(run.usage).toMatchObject({ tokens: 3120, reasoningTokens: 3000, usd: (100 + 30_200) / 1e6 })
    })
)

const counts = (modality, tokenCount) => [{ modality, tokenCount }]

it.scopedLive.each([
  [
    "a page that it read",
    "gemini-3.5-flash",
    {
      promptTokenCount: 100,
      toolUsePromptTokenCount: 100_000,
      toolUsePromptTokensDetails: counts("TEXT", 100_000),
      candidatesTokenCount: 40,
      thoughtsTokenCount: 300
    }
  ],
  [
    "an image that it made",
    "gemini-3-pro-image-preview",
    { promptTokenCount: 20, candidatesTokenCount: 1120, candidatesTokensDetails: counts("IMAGE", 1120) }
  ],
  [
    "audio that it heard",
    "gemini-2.5-flash",
    { promptTokenCount: 50_000, promptTokensDetails: counts("AUDIO", 50_000), candidatesTokenCount: 40 }
  ]
])("Gemini's bill for %s is that of the price data", ([, name, usageMetadata]) =>
  Effect.gen(function* () {
    const { url } = yield* serve(gemini([{ text: "ok" }], "STOP", usageMetadata))
    const { run } = yield* runTasks({ model: Models.make(`google:${name}`, { apiKey: KEY, baseURL: url }) })
    const { usage } = extractUsage(findProvider({ providerId: "google" }), { modelVersion: name, usageMetadata })
    const expected = calcPrice(usage, name, { providerId: "google" }).total_price
    expect(expected).toBeGreaterThan(0.05)
    expect(run.usage.usd).toBeCloseTo(expected, 8)
  })
)

it.scopedLive("ten cents are enough for a call to Claude Sonnet, also with a thinking budget", () =>
  Effect.gen(function* () {
    const { requests, url } = yield* serve(ok.anthropic)
    const thinking = (budgetTokens) => ({
      providerOptions: { anthropic: { thinking: { type: "enabled", budgetTokens } } }
    })
    const outcomes = yield* Effect.forEach([{}, thinking(2000), thinking(7000)], (options) =>
      Effect.map(runTasks({ model: modelAt("anthropic", url, options) }, { budget: { usd: 0.1 } }), ({ tasks }) =>
        outcomeOf(tasks[0])
      )
    )
    expect(outcomes).toEqual(["ok", "ok", "BudgetExceeded"])
    expect(requests.map(({ body }) => Math.floor(body.max_tokens / 100))).toEqual([66, 66])
  })
)
