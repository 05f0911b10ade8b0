import { Model } from "@effect-swarm/core"
import { describe, expect, it } from "@effect/vitest"
import { Effect, Redacted, Schedule } from "effect"
import { execFileSync } from "node:child_process"
import { InvalidModel, Models } from "../src/index.ts"
import { ask, json, KEY, modelAt, moduleOf, ok, serve, text, withEnv } from "./support.ts"

const built = (id, options, variables = {}) =>
  Model.Model.pipe(Effect.provide(Models.layer(id, options)), withEnv(variables))
const priceOf = (id, inputTokens = 1000, options = {}) => Models.make(id, options).price(inputTokens).pipe(withEnv({}))

describe("ids and options", () => {
  it.live.each(["anthropic", "openai:", "google", "openrouter"])(
    "%s has a default model with a price and a manifest",
    (id) =>
      Effect.gen(function* () {
        const model = yield* built(id, { apiKey: KEY })
        expect(model.id).toMatch(new RegExp(`^${model.provider}:.+`))
        expect((yield* model.price(1)).output).toBeGreaterThan(0)
        expect(model.contextWindow).toBeGreaterThan(100_000)
        expect(model.manifest.strengths).not.toEqual([])
      })
  )

  it.effect.each([
    ["claude", {}, "one of anthropic, openai, google, openrouter, openai-compatible"],
    ["constructor:x", {}, "names no provider"],
    ["openai-compatible", {}, "openai-compatible:MODEL"],
    ["openai-compatible:m", {}, "OPENAI_COMPATIBLE_BASE_URL"],
    ["openai", { maxTokens: 5 }, "maxTokens is unexpected"],
    ["openai", { maxOutputTokens: 0.5 }, "maxOutputTokens must be a positive integer"],
    ["openai", { price: { input: -1, output: 1 } }, "price must be"],
    ["openai", { rateLimit: { requests: 5, per: "soon" } }, "rateLimit must be"],
    ["openai", { rateLimit: {} }, "rateLimit must be"],
    ["openai", { silenceTimeout: 0 }, "silenceTimeout must be"],
    ["openai", { baseURL: "localhost:11434" }, "baseURL must start with http:// or https://"],
    ["openai", { baseURL: "http://me:planted@127.0.0.1/v1" }, "baseURL must hold no user or password"],
    ["openai", { baseURL: "http://127.0.0.1/v1?key=planted" }, "baseURL must have no query"],
    ["openai", { baseURL: undefined }, "baseURL is empty"],
    ["openai", { baseURL: " " }, "baseURL is empty"],
    ["openai", { apiKey: [KEY] }, "apiKey must be"],
    ["openai", KEY, "the options must be an object"]
  ])("the layer refuses %s with %j", ([id, options, words]) =>
    Effect.gen(function* () {
      const error = yield* Effect.flip(built(id, options))
      expect(error).toBeInstanceOf(InvalidModel)
      expect(error.message).toContain(words)
      expect(error.message).not.toContain("planted")
    })
  )

  it("given options replace the defaults, and the cost class follows the name until the price is known", () => {
    const options = { maxOutputTokens: 9, contextWindow: 99, retry: Schedule.stop, manifest: { strengths: ["puns"] } }
    expect(Models.make("openai", options)).toMatchObject({
      ...options,
      manifest: { strengths: ["puns"], costClass: "moderate" }
    })
    const classes = ["anthropic:claude-haiku-4-5", "google:gemini-2.5-flash", "anthropic:claude-opus-4-6"]
    expect(classes.map((id) => Models.make(id).manifest.costClass)).toEqual(["cheap", "moderate", "expensive"])
  })
})

describe("keys", () => {
  it.scopedLive.each([
    ["anthropic", "ANTHROPIC_API_KEY"],
    ["openai", "OPENAI_API_KEY"],
    ["google", "GEMINI_API_KEY"],
    ["google", "GOOGLE_GENERATIVE_AI_API_KEY"],
    ["openrouter", "OPENROUTER_API_KEY"]
  ])("%s reads %s, and names it when it is missing", ([provider, variable]) =>
    Effect.gen(function* () {
      const server = yield* serve(ok[provider])
      const generate = Models.make(provider, { baseURL: server.url }).generate(ask())
      const missing = { _tag: "ModelUnauthorized", message: expect.stringContaining(variable) }
      expect(yield* Effect.flip(generate).pipe(withEnv({}))).toMatchObject(missing)
      expect(yield* Effect.flip(built(provider, {}, { [variable]: " " }))).toMatchObject(missing)
      yield* generate.pipe(withEnv({ [variable]: `${KEY}\n` }))
      expect(server.requests.map(({ headers }) => JSON.stringify(headers).includes(`${KEY}"`))).toEqual([true])
    })
  )

  it.scopedLive("a compatible server has variables of its own, needs no key and never gets OpenAI's", () =>
    Effect.gen(function* () {
      const server = yield* serve(ok["openai-compatible"])
      const variables = { OPENAI_COMPATIBLE_BASE_URL: `${server.url}/v1/`, OPENAI_API_KEY: KEY }
      yield* (yield* built("openai-compatible:m", {}, variables)).generate(ask())
      yield* (yield* built("openai-compatible:m", {}, { ...variables, OPENAI_COMPATIBLE_API_KEY: "own" })).generate(
        ask()
      )
      yield* (yield* built("openai-compatible:m", { apiKey: Redacted.make("given") }, variables)).generate(ask())
      expect(server.requests.map(({ headers }) => headers.authorization)).toEqual([
        undefined,
        "Bearer own",
        "Bearer given"
      ])
      expect(server.requests[0].path).toBe("/v1/chat/completions")
    })
  )

  it.scopedLive("an apiKey that is undefined never sends the variable's key in its place", () =>
    Effect.gen(function* () {
      const server = yield* serve(ok["openai-compatible"])
      const generate = (provider) =>
        modelAt(provider, server.url, { apiKey: undefined })
          .generate(ask())
          .pipe(withEnv({ OPENAI_API_KEY: KEY, OPENAI_COMPATIBLE_API_KEY: KEY }))
      expect((yield* Effect.flip(generate("openai"))).message).toContain("leave the option out to use OPENAI_API_KEY")
      yield* generate("openai-compatible")
      expect(server.requests.map(({ headers }) => headers.authorization)).toEqual([undefined])
    })
  )

  it.effect("a key that can't be a header is refused without being shown", () =>
    Effect.gen(function* () {
      const error = yield* Effect.flip(built("openai", { apiKey: "planted\nkey" }))
      expect(error._tag).toBe("ModelUnauthorized")
      expect(error.message).not.toContain("planted")
    })
  )
})

describe("an address", () => {
  const compatible = (url) =>
    built("openai-compatible:m", {}, { OPENAI_COMPATIBLE_BASE_URL: url, OPENAI_COMPATIBLE_API_KEY: `"${KEY}"` })

  it.scopedLive("works with quotes, spaces or the endpoint still on it", () =>
    Effect.gen(function* () {
      const { requests, url } = yield* serve(ok["openai-compatible"])
      for (const typed of [`"${url}/v1"`, ` '${url}/v1/' `, `${url}/v1/chat/completions`]) {
        yield* (yield* compatible(typed)).generate(ask())
      }
      yield* Models.make("openai-compatible:m", { apiKey: KEY, baseURL: ` ${url}/v1 ` }).generate(ask())
      expect(requests.map(({ headers, path }) => [path, headers.authorization])).toEqual(
        Array.from({ length: 4 }, () => ["/v1/chat/completions", `Bearer ${KEY}`])
      )
    })
  )

  it.scopedLive.each([
    ["404", (response) => response.writeHead(404).end("404 page not found")],
    ["200 and an error", json({ error: "Unexpected endpoint or method." })],
    ["a page", (response) => response.writeHead(200, { "content-type": "text/html" }).end("<html></html>")]
  ])("without its version is named as the cause when the server answers with %s", ([, answer]) =>
    Effect.gen(function* () {
      const { url } = yield* serve(answer)
      for (const onText of [undefined, () => {}]) {
        const messageAt = (address) =>
          Effect.map(
            Effect.flip(Effect.flatMap(compatible(address), (model) => model.generate(ask({ onText })))),
            (error) => error.message
          )
        expect(yield* messageAt(url)).toContain(
          "OPENAI_COMPATIBLE_BASE_URL has no API version, and most servers need it to end in /v1."
        )
        expect(yield* messageAt(`${url}/v1`)).not.toContain("API version")
      }
    })
  )

  it.effect("in a variable that is set but empty is refused, and never means the hosted API", () =>
    Effect.gen(function* () {
      const error = yield* Effect.flip(built("openai", { apiKey: KEY }, { OPENAI_BASE_URL: "" }))
      expect(error.message).toMatch(/^OPENAI_BASE_URL is empty.*unset it/)
    })
  )

  it.scopedLive("keeps a token in its path out of errors", () =>
    Effect.gen(function* () {
      const { url } = yield* serve((response) => response.writeHead(404).end(`Cannot POST ${response.req.url}`))
      const error = yield* Effect.flip((yield* compatible(`${url}/planted-0123456789/v1`)).generate(ask()))
      expect(error.message).toContain("Cannot POST /[redacted]/v1")
    })
  )
})

describe("prices", () => {
  it.live("a tier applies once the input is larger than its start", () =>
    Effect.gen(function* () {
      const id = "anthropic:claude-sonnet-4-5"
      expect(yield* priceOf(id, 200_000)).toEqual({ input: 3, output: 15, cacheRead: 0.3, cacheWrite: 3.75 })
      expect(yield* priceOf(id, 200_001)).toEqual({ input: 6, output: 22.5, cacheRead: 0.6, cacheWrite: 7.5 })
      const providerOptions = { anthropic: { cacheControl: { type: "ephemeral", ttl: "1h" } } }
      expect((yield* priceOf(id, 1, { providerOptions })).cacheWrite).toBe(6)
    })
  )

  it.live("an unknown model has no price unless it is given one, even with a hosted model's name", () =>
    Effect.gen(function* () {
      const local = { baseURL: "http://127.0.0.1/v1" }
      const price = { input: 0, output: 0 }
      expect(yield* priceOf("anthropic:claude-unheard-of")).toBeUndefined()
      expect(yield* priceOf("openai-compatible:gpt-4o", 1, local)).toBeUndefined()
      expect(yield* priceOf("openai-compatible:gpt-4o", 1, { ...local, price })).toEqual(price)
    })
  )
})

it.scopedLive("any AI SDK model can be adapted, with its secrets kept out of errors", () =>
  Effect.gen(function* () {
    const server = yield* serve(
      ok["openai-compatible"],
      json({ error: { message: `Bad: ${KEY}, sk-abcdefgh1234` } }, 401)
    )
    const { createOpenAICompatible } = yield* Effect.promise(() => import("@ai-sdk/openai-compatible"))
    const sdk = createOpenAICompatible({ name: "openai-proxy", baseURL: server.url, apiKey: KEY })("gpt-4o")
    const model = Models.fromAiSdk(sdk, { secrets: [Redacted.make(KEY)] })
    expect([model.id, yield* model.price(1)]).toEqual(["openai-proxy:gpt-4o", undefined])
    expect((yield* Models.fromAiSdk(sdk, { id: "openai:gpt-4o" }).price(1)).input).toBe(2.5)
    expect((yield* model.generate(ask())).content).toEqual([text("ok")])
    expect((yield* Effect.flip(model.generate(ask()))).message).toContain("Bad: [redacted], [redacted]")
    expect(() => Models.fromAiSdk({ ...sdk, specificationVersion: "v2" })).toThrow(InvalidModel)
  })
)

it.scopedLive.each([
  { apiKey: KEY },
  { headers: { "x-house-token": KEY } },
  { headers: { "x-auth": KEY } },
  { queryParams: { key: KEY } }
])("the key that an AI SDK model sends stays out of errors, unasked (%#)", (settings) =>
  Effect.gen(function* () {
    const server = yield* serve(json({ error: { message: `Bad: ${KEY}` } }, 401))
    const { createOpenAICompatible } = yield* Effect.promise(() => import("@ai-sdk/openai-compatible"))
    const model = Models.fromAiSdk(createOpenAICompatible({ name: "house", baseURL: server.url, ...settings })("q"))
    for (const request of [ask(), ask({ onText: () => {} })])
      expect((yield* Effect.flip(model.generate(request))).message).toContain("Bad: [redacted]")
  })
)

it("importing the package and making a model loads no SDK and no price data", () => {
  const guard = `export const resolve = (name, context, next) => {
    if (/^(@ai-sdk|@openrouter|@pydantic|@modelcontextprotocol|@effect\\/ai|zod)/.test(name)) throw new Error("loaded " + name)
    return next(name, context)
  }`
  const script = `(await import("node:module")).register(${JSON.stringify(moduleOf(guard))})
    const { Models } = await import("@effect-swarm/models")
    const { runPromise } = await import("effect/Effect")
    const model = Models.make("anthropic")
    console.log(model.id, await runPromise(model.price(1)).catch((error) => error.message))`
  const flags = ["--conditions=effect-swarm-source", "--import", "tsx", "--input-type=module", "--eval", script]
  const output = execFileSync(process.execPath, flags, { cwd: import.meta.dirname, encoding: "utf8" })
  expect(output.trim()).toBe("anthropic:claude-sonnet-4-6 loaded @pydantic/genai-prices")
})
