import { Model } from "@effect-swarm/core"
import { Effect } from "effect"
import { expect, test } from "vitest"
import { calls, colonyOf, key } from "../../colony/test/support.ts"
import { Models } from "../src/index.ts"

/** What a colony's root is told of these models, none of which is called. */
const listed = async (models) => {
  const colony = await colonyOf({ models, scripts: { root: [calls(["list_models"])] } })
  await colony.finish()
  return colony.seenBy("root")[1].replies[0].models.slice(0, models.length)
}

const classesOf = async (models) => (await listed(models)).map((model) => model.cost_class)

const made = (...ids) => ids.map((id) => Models.make(id))

const local = (options) => Models.make("openai-compatible:house", options)

test.each([
  ["anthropic:claude-haiku-4-5", "anthropic:claude-sonnet-4-6", "anthropic:claude-opus-4-6"],
  ["openai:gpt-5.6-luna", "openai:gpt-5.6-terra", "openai:gpt-5.5"],
  ["google:gemini-2.5-flash", "google:gemini-2.5-pro", "google:gemini-4-argon"],
  ["openrouter:openai/gpt-oss-120b", "openrouter:anthropic/claude-sonnet-4.6", "openrouter:openai/o1"]
])("an agent sees that %s is cheap, %s moderate and %s expensive", async (...ids) => {
  expect(await classesOf(made(...ids))).toEqual(["cheap", "moderate", "expensive"])
})

test("models of one class differ by price, window and what they read", async () => {
  const [mini, nano, old, flash] = await listed(
    made("openai:gpt-5-mini", "openai:gpt-5-nano", "openai:gpt-4", "google:gemini-2.5-flash-image")
  )
  expect(mini.cautions).toContain("costs $0.25 for a million tokens in, and $2 for a million out")
  expect(nano.cautions).toContain("costs $0.05 for a million tokens in, and $0.4 for a million out")
  expect(nano.strengths).toEqual(expect.arrayContaining(["work in bulk", "inputs of up to 400,000 tokens"]))
  expect(old.cautions).toEqual(expect.arrayContaining(["a small window, of 8,192 tokens", "takes no audio or video"]))
  expect(flash.strengths).toContain("audio and video")
  expect(flash.cautions).toContain("its provider has deprecated it")
})

test("a user's price, window, dialect and manifest win", async () => {
  const manifest = { strengths: ["puns"], cautions: [], costClass: "moderate" }
  const [discounted, described, own] = await listed([
    Models.make("anthropic:claude-opus-4-6", { price: { input: 1, output: 2 } }),
    Models.make("anthropic:claude-haiku-4-5", { manifest, price: { input: 50, output: 50 } }),
    local({ price: { input: 0, output: 0 }, contextWindow: 4096, dialect: { files: [] } })
  ])
  expect(discounted.cost_class).toBe("cheap")
  expect(described).toMatchObject({ strengths: ["puns"], cautions: [], cost_class: "moderate" })
  expect(own.cautions).toEqual(expect.arrayContaining(["a small window, of 4,096 tokens", "takes no images"]))
  expect(own.cautions.join()).not.toMatch(/costs|price/)
})

test("a model without a price is classed by its name, and says so", async () => {
  const models = await listed([...made("anthropic:claude-lite-99", "openai:next-pro"), local()])
  expect(models.map((model) => model.cost_class)).toEqual(["cheap", "expensive", "cheap"])
  for (const { cautions } of models) expect(cautions).toContain("its price is unknown")
})

test("a fallback has its first model's manifest", async () => {
  expect(await classesOf([Models.fallback(["openai:gpt-5.5", "openai:gpt-5-nano"])])).toEqual(["expensive"])
})

test("a layer's model has its whole manifest at once", async () => {
  const model = await Effect.runPromise(Effect.provide(Model.Model, Models.layer("openai:gpt-5.5", { apiKey: "k" })))
  expect(model.manifest.costClass).toBe("expensive")
})

test("a start is the same request whether or not the price data had loaded", async () => {
  const colony = await colonyOf({ models: made("openai:gpt-5.5") })
  const start = () => colony.run("Map.", { ...key, requestId: "once" })
  expect((await start()).uid).toBe((await start()).uid)
})
