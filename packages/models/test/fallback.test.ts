import { Model, ModelUnavailable } from "@effect-swarm/core"
import { ScriptedModel } from "@effect-swarm/testing"
import { expect, it } from "@effect/vitest"
import { Effect, Schedule, TestClock } from "effect"
import { Models } from "../src/index.ts"
import { outcomeOf, runTasks } from "./agents.ts"
import { ask, chat, claude, json, KEY, modelAt, serve, text, withEnv } from "./support.ts"

const [cheap, dear] = ["openai-compatible:qwen3:8b", "anthropic:claude-sonnet-4-6"]

const failing = (status, message = "No.") => json({ type: "error", error: { type: "error", message } }, status)
const silent = () => {}
const answer = claude([text("Oslo")], "end_turn", { input_tokens: 1000, output_tokens: 2000 })

const pair = Effect.fnUntraced(function* (first, second = answer, options = {}) {
  const servers = [yield* serve(first), yield* serve(second)]
  const models = [
    modelAt("openai-compatible", servers[0].url, { price: { input: 0.1, output: 0.5 }, ...options }),
    modelAt("anthropic", servers[1].url, options)
  ]
  return { model: Models.fallback(models), asked: () => servers.map(({ requests }) => requests.length) }
})

const triesIn = (events) => events.filter(({ type }) => type === "model.called").map(({ model }) => model)

it.scopedLive.each([
  ["is unavailable", failing(503)],
  ["limits its rate", failing(429)],
  ["is out of credit", failing(402)],
  ["has used its quota", failing(429, "insufficient_quota")]
])("moves on from a model that %s, keeps away from it, and books each call as its own model's", ([, failure]) =>
  Effect.gen(function* () {
    const { asked, model } = yield* pair(failure)
    const { events, run, tasks } = yield* runTasks({ model }, { count: 2, budget: { usd: 1 } })
    expect([tasks.map(outcomeOf), asked(), triesIn(events)]).toEqual([
      ["Oslo", "Oslo"],
      [1, 2],
      [cheap, dear, dear]
    ])
    expect(run.usage.usd).toBeCloseTo(0.066, 9)
    const [first, second] = events.filter(({ type }) => type === "model.called")
    expect(second.estimate.nanoUsd).toBeGreaterThan(8192 * 15_000)
    expect(first.estimate.nanoUsd).toBeLessThan(4096 * 600)
  })
)

it.scopedLive("moves on from a model that is silent, whose estimate stays counted", () =>
  Effect.gen(function* () {
    const { url } = yield* serve(silent)
    const model = Models.fallback([
      modelAt("openai-compatible", url, { silenceTimeout: 50 }),
      ScriptedModel.make(["Oslo"])
    ])
    const { run, tasks } = yield* runTasks({ model })
    expect([outcomeOf(tasks[0]), run.usage.modelCalls, run.usage.unknown.modelCalls]).toEqual(["Oslo", 2, 1])
  })
)

it.scopedLive("moves on under a small budget from a gateway's 502 inside a 200, which costs nothing", () =>
  Effect.gen(function* () {
    const [first, second] = [yield* serve(json({ error: { code: 502, message: "No." } })), yield* serve(answer)]
    const model = Models.fallback([modelAt("openrouter", first.url), modelAt("anthropic", second.url)])
    const { run, tasks } = yield* runTasks({ model }, { budget: { usd: 0.1 } })
    expect([outcomeOf(tasks[0]), run.usage.usd]).toEqual(["Oslo", 0.033])
  })
)

it.scopedLive("stops, and says why, if a lost reply may have cost all that the budget had", () =>
  Effect.gen(function* () {
    const [first, second] = [yield* serve(silent), yield* serve(answer)]
    const model = Models.fallback([first, second].map(({ url }) => modelAt("anthropic", url, { silenceTimeout: 50 })))
    const { error } = (yield* runTasks({ model }, { budget: { usd: 0.1 } })).tasks[0]
    expect([error._tag, second.requests]).toEqual(["BudgetExceeded", []])
    expect(error.message).toMatch(/reply was lost.* count for \$0\.09\d+ of that.* lower the model's maxOutputTokens/)
  })
)

it.scopedLive("keeps one cooldown for all the layers that provide it", () =>
  Effect.gen(function* () {
    const { asked, model } = yield* pair(failing(503))
    const once = Effect.provide(
      Effect.flatMap(Model.Model, (connected) => connected.generate(ask())),
      Models.layer(model)
    )
    yield* Effect.repeatN(once, 2)
    expect(asked()).toEqual([1, 3])
  })
)

it.scopedLive.each([
  ["a refusal", chat({ content: "" }, "content_filter"), "ModelRefusal"],
  ["a bad request", failing(400), "ModelRejected"],
  ["a bad key", failing(401), "ModelUnauthorized"]
])("stays at %s", ([, failure, tag]) =>
  Effect.gen(function* () {
    const { asked, model } = yield* pair(failure)
    expect([outcomeOf((yield* runTasks({ model })).tasks[0]), asked()]).toEqual([tag, [1, 0]])
  })
)

it.scopedLive("gives each model its own retries, and then names them all", () =>
  Effect.gen(function* () {
    const { asked, model } = yield* pair(failing(503, "Loading."), failing(529, "Overloaded."), {
      retry: Schedule.recurs(1)
    })
    const [{ error }] = (yield* runTasks({ model })).tasks
    expect([error._tag, asked()]).toEqual(["ModelUnavailable", [2, 2]])
    expect(error.message).toMatch(new RegExp(`^${dear} answered 529 \\(Overloaded.*${cheap} answered 503 \\(Loading`))
  })
)

it.scopedLive("calls no model that the policy forbids, or that the budget has no room for", () =>
  Effect.gen(function* () {
    const run = Effect.fnUntraced(function* (options) {
      const { asked, model } = yield* pair(failing(503), answer, { retry: Schedule.stop })
      return [outcomeOf((yield* runTasks({ model }, options)).tasks[0]), asked()]
    })
    expect(yield* run({ policy: { models: [cheap] } })).toEqual(["ModelUnavailable", [1, 0]])
    expect(yield* run({ policy: { models: [dear] } })).toEqual(["Oslo", [0, 1]])
    expect(yield* run({ policy: { models: ["other"] } })).toEqual(["PolicyViolation", [0, 0]])
    expect(yield* run({ budget: { usd: 0.003 } })).toEqual(["BudgetExceeded", [1, 0]])
  })
)

it.effect("goes back to the first model after the cooldown", () =>
  Effect.gen(function* () {
    const first = ScriptedModel.make([{ error: new ModelUnavailable({ message: "Down." }) }, "first"])
    const model = Models.fallback([first, ScriptedModel.make(() => "second")], { cooldown: "5 minutes" })
    const after = (duration) =>
      Effect.map(Effect.zipRight(TestClock.adjust(duration), model.generate(ask())), ({ content }) => content[0].text)
    expect([yield* after(0), yield* after("299 seconds"), yield* after("1 second")]).toEqual([
      "second",
      "second",
      "first"
    ])
  })
)

it.scopedLive("is a layer, which checks every model's key as it is built", () =>
  Effect.gen(function* () {
    const { url } = yield* serve(answer)
    const layer = Models.layer(Models.fallback([dear, "openai:gpt-5.4"]))
    const env = { ANTHROPIC_API_KEY: KEY, ANTHROPIC_BASE_URL: `${url}/v1`, OPENAI_BASE_URL: `${url}/v1` }
    const error = yield* Effect.flip(Effect.provide(Model.Model, layer)).pipe(withEnv(env))
    expect(error).toMatchObject({ _tag: "ModelUnauthorized", message: expect.stringContaining("OPENAI_API_KEY") })
    const { tasks } = yield* runTasks({}).pipe(Effect.provide(layer), withEnv({ ...env, OPENAI_API_KEY: KEY }))
    expect(outcomeOf(tasks[0])).toBe("Oslo")
  })
)

it("refuses a list that is empty or holds a layer, and a cooldown that is no duration", () => {
  for (const models of [[], [Models.layer(dear)], dear]) expect(() => Models.fallback(models)).toThrow("a list of one")
  expect(() => Models.fallback([dear], { cooldown: "soon" })).toThrow("cooldown")
})
