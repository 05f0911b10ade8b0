import { createOpenAICompatible } from "@ai-sdk/openai-compatible"
import { Model } from "@effect-swarm/core"
import { expect, it } from "@effect/vitest"
import { Effect, TestClock } from "effect"
import { Models } from "../src/index.ts"
import { afterCall, ask, call, modelAt, ok, providers, serve, text, user, weather, withEnv } from "./support.ts"

it.scopedLive.each(Object.keys(providers))("%s is sent what a new model would be, whatever changed in place", (name) =>
  Effect.gen(function* () {
    const { requests, url } = yield* serve(ok[name])
    const model = modelAt(name, url)
    const image = { type: "file", mediaType: "image/png", data: Uint8Array.of(1, 2, 3) }
    const request = ask({ messages: afterCall(name, [call]), tools: [structuredClone(weather)] })
    const { messages, tools } = request
    const changes = [
      () => (messages[0].content[0].text = "Weather in Bergen?"),
      () => messages[0].content.push(text("Be quick.")),
      () => (messages[1].content[0].arguments = '{"city":"Bergen"}'),
      () => (messages[2].results[0].content[0].text = "Rain"),
      () => delete tools[0].parameters.required,
      () => tools.push({ ...weather, name: "climate" }),
      // The call that was first now has an id that is taken.
      () => messages.unshift(...afterCall(name, [call])),
      () => messages.splice(0, 3),
      () => messages[2].results[0].content.push(image),
      () => image.data.fill(9),
      () => messages.push(user("And tomorrow?"))
    ]
    yield* model.generate(request)
    for (const change of changes) {
      const before = requests.at(-1).body
      change()
      yield* model.generate(request)
      yield* model.generate(request)
      yield* modelAt(name, url).generate(structuredClone(request))
      const [changed, repeated, fresh] = requests.slice(-3).map(({ body }) => body)
      expect(fresh).not.toEqual(before)
      expect([changed, repeated]).toEqual([fresh, fresh])
    }
  })
)

it.scopedLive("messages that aren't objects are rejected unsent", () =>
  Effect.gen(function* () {
    const { requests, url } = yield* serve(ok.anthropic)
    for (const messages of ["Hello", ["Hello"], [null]])
      expect((yield* Effect.flip(modelAt("anthropic", url).generate(ask({ messages }))))._tag).toBe("ModelRejected")
    expect(requests).toEqual([])
  })
)

it.scopedLive("what middleware changes in a request doesn't reach the next one", () =>
  Effect.gen(function* () {
    const { requests, url } = yield* serve(ok["openai-compatible"])
    const sdk = createOpenAICompatible({ name: "local", baseURL: url })("m")
    const doGenerate = (options) => {
      options.prompt.at(-1).content[0].text += "!"
      return sdk.doGenerate(options)
    }
    const model = Models.fromAiSdk({ specificationVersion: "v3", provider: "local", modelId: "m", doGenerate })
    yield* Effect.replicateEffect(model.generate(ask()), 2)
    expect(requests.map(({ body }) => body.messages.at(-1).content)).toEqual(["Hello!", "Hello!"])
  })
)

it.scopedLive("a model follows its key and its address when their variables change", () =>
  Effect.gen(function* () {
    const [one, other] = [yield* serve(ok.anthropic), yield* serve(ok.anthropic)]
    const generate = Models.make("anthropic:claude-sonnet-4-6").generate(ask())
    for (const [{ url }, key] of [
      [one, "a"],
      [one, "b"],
      [other, "b"]
    ])
      yield* withEnv({ ANTHROPIC_BASE_URL: url, ANTHROPIC_API_KEY: key })(generate)
    const keysAt = ({ requests }) => requests.map(({ headers }) => headers["x-api-key"])
    expect([keysAt(one), keysAt(other)]).toEqual([["a", "b"], ["b"]])
  })
)

it.effect("a model follows its price when that changes with the date", () =>
  Effect.gen(function* () {
    const price = Model.priceOf(Models.make("openai:o3", { apiKey: "unused" }), 0)
    yield* TestClock.setTime(Date.parse("2025-06-10") - 1)
    const before = yield* price
    yield* TestClock.adjust(1)
    expect([before.input, (yield* price).input]).toEqual([10, 2])
  })
)
