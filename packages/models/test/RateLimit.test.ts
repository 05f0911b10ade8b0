import { MemoryStore, PermitStore, Swarm } from "@effect-swarm/core"
import { expect, it } from "@effect/vitest"
import { Effect, Layer } from "effect"
import { Models } from "../src/index.ts"
import { json, KEY, ok, serve, withEnv } from "./support.ts"

const asking = (model) => Swarm.define({ name: "test", agents: { a: { model } } })

/** Runs one task of each definition, and gives what the store of permits was asked. */
const operationsOf = Effect.fnUntraced(function* (...definitions) {
  const [permits, operations] = [yield* PermitStore.PermitStore, []]
  const exchange = (given) => (operations.push(...given), permits.exchange(given))
  for (const definition of definitions) {
    const run = Effect.flatMap(definition, (swarm) =>
      swarm.run({ scope: "s", tasks: [{ id: "t", agent: "a", prompt: "Hi." }] })
    )
    const { tasks } = yield* Effect.provide(
      Effect.flatMap(run, ({ result }) => result),
      Layer.provide(definition.layer, Layer.succeed(PermitStore.PermitStore, { ...permits, exchange }))
    )
    expect(tasks[0].status).toBe("completed")
  }
  return operations
}, Effect.provide(MemoryStore.layer))

it.scopedLive("a limit's key is the model and its address, however that is given, with no token of its path", () =>
  Effect.gen(function* () {
    const server = yield* serve(ok.openai)
    const [baseURL, options] = [`${server.url}/planted0123456789/v1/`, { apiKey: KEY, rateLimit: { concurrency: 1 } }]
    const models = [Models.make("openai:gpt-5.4", { ...options, baseURL }), Models.make("openai:gpt-5.4", options)]
    const operations = yield* withEnv({ OPENAI_BASE_URL: baseURL })(operationsOf(...models.map(asking)))
    const key = `model:openai:gpt-5.4@${new URL(server.url).host}/…/v1`
    expect(operations.flatMap(({ ticket }) => ticket?.needs ?? [])).toEqual([
      { key, concurrency: 1 },
      { key, concurrency: 1 }
    ])
  })
)

it.scopedLive("a 429 with Retry-After holds back the key of the fallback's model that got it", () =>
  Effect.gen(function* () {
    const server = yield* serve(json({ error: { message: "Slow down." } }, 429, { "retry-after": "7" }), ok.openai)
    const modelOn = (key) =>
      Models.make("openai", { apiKey: KEY, baseURL: server.url, rateLimit: { key, requests: 60 } })
    const operations = yield* operationsOf(asking(Models.fallback([modelOn("first"), modelOn("second")])))
    expect(operations.filter(({ _tag }) => _tag === "HoldBack")).toEqual(
      ["first", "rate:first"].map((key) => ({ _tag: "HoldBack", key, millis: 7000 }))
    )
  })
)
