import { Model, ModelUnavailable } from "@effect-swarm/core"
import { expect, it } from "@effect/vitest"
import { Effect, Fiber, Option, TestClock } from "effect"
import { ScriptedModel } from "../src/index.ts"

const ask = (text, more = {}) => ({
  instructions: "",
  messages: [{ role: "user", content: [{ type: "text", text }] }],
  tools: [],
  providerTools: [],
  maxOutputTokens: 256,
  ...more
})

it.effect("plays its steps in sequence, keeps the requests and says when it ran out", () =>
  Effect.gen(function* () {
    const model = ScriptedModel.make(["one", { json: { n: 2 }, finish: "length" }])
    expect(yield* model.generate(ask("a"))).toMatchObject({ content: [{ text: "one" }], finish: "stop" })
    expect(yield* model.generate(ask("b"))).toMatchObject({ content: [{ text: '{"n":2}' }], finish: "length" })
    const error = yield* Effect.flip(model.generate(ask("c")))
    expect(error._tag).toBe("ModelRejected")
    expect(error.message).toContain("request 3, and it has 2")
    expect(model.requests).toEqual([ask("a"), ask("b"), ask("c")])
  })
)

it.effect("a function may answer with a step, a promise or an Effect", () =>
  Effect.gen(function* () {
    const model = ScriptedModel.make((_, index) => ["plain", Promise.resolve("later"), Effect.succeed("lazy")][index])
    const replies = yield* Effect.replicateEffect(model.generate(ask("a")), 3)
    expect(replies.map((reply) => reply.content[0].text)).toEqual(["plain", "later", "lazy"])
  })
)

it.effect("sends a value as JSON arguments and a string as it is", () =>
  Effect.gen(function* () {
    const toolCalls = [{ name: "a", arguments: { x: 1 } }, { name: "b", arguments: "{oops", id: "mine" }, { name: "c" }]
    const { content } = yield* ScriptedModel.make([{ toolCalls }]).generate(ask("a"))
    expect(content.map((call) => [call.id, call.name, call.arguments])).toEqual([
      ["scripted_0_0", "a", '{"x":1}'],
      ["mine", "b", "{oops"],
      ["scripted_0_2", "c", "{}"]
    ])
  })
)

it.effect("usage follows the sizes unless it is given or withheld", () =>
  Effect.gen(function* () {
    const usage = { inputTokens: 7, outputTokens: 9 }
    const model = ScriptedModel.make(["x".repeat(8), "x".repeat(4000), { usage }, { usage: null }])
    const replies = yield* Effect.replicateEffect(model.generate(ask("y".repeat(40))), 4)
    expect(replies.map((reply) => reply.usage)).toEqual([
      { inputTokens: 10, outputTokens: 2 },
      { inputTokens: 10, outputTokens: 256 },
      usage,
      undefined
    ])
  })
)

it.effect("an error comes after the step's latency, on the test clock", () =>
  Effect.gen(function* () {
    const error = new ModelUnavailable({ message: "busy" })
    const model = ScriptedModel.make([{ error, latency: "1 minute" }], { latency: "1 second" })
    const fiber = yield* Effect.fork(Effect.flip(model.generate(ask("a"))))
    yield* TestClock.adjust("59 seconds")
    expect(Option.isNone(yield* Fiber.poll(fiber))).toBe(true)
    yield* TestClock.adjust("1 second")
    expect(yield* Fiber.join(fiber)).toEqual(error)
  })
)

it.effect("streams its text word by word", () =>
  Effect.gen(function* () {
    const pieces = []
    yield* ScriptedModel.make([" to be\nheard"]).generate(ask("a", { onText: (piece) => pieces.push(piece) }))
    expect(pieces).toEqual([" ", "to ", "be\n", "heard"])
  })
)

it.effect("each build of the layer starts the script afresh, with the options given", () =>
  Effect.gen(function* () {
    const price = { input: 1, output: 2 }
    const once = Effect.gen(function* () {
      const model = yield* Model.Model
      return [model.id, yield* model.price(0), (yield* model.generate(ask("a"))).content[0].text]
    }).pipe(Effect.provide(ScriptedModel.layer(["only"], { id: "mine", price })))
    expect(yield* once).toEqual(["mine", price, "only"])
    expect(yield* once).toEqual(["mine", price, "only"])
  })
)
