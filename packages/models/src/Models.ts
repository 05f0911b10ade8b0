import type { LanguageModelV3 } from "@ai-sdk/provider"
import { Model, ModelRejected, type ModelUnauthorized } from "@effect-swarm/core"
import type * as LanguageModel from "@effect/ai/LanguageModel"
import * as Arr from "effect/Array"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Predicate from "effect/Predicate"
import * as Redacted from "effect/Redacted"
import { assemble, reporting } from "./Assemble.ts"
import type { Reply, Target } from "./adapters/Target.ts"
import { fromV4, type LanguageModelV4 } from "./adapters/AiSdk7.ts"
import { fetchInPlace, watch } from "./adapters/Wire.ts"
import { type Address, adviceOn, findAddress, findKey } from "./Connection.ts"
import { type Traits, traitsOf } from "./Dialects.ts"
import { fallbackOf } from "./Fallback.ts"
import { dig } from "./Faults.ts"
import {
  type AiSdkOptions,
  checkAiSdkOptions,
  checkEffectAiOptions,
  checkFallbackOptions,
  checkOptions,
  type EffectAiOptions,
  type FallbackOptions,
  InvalidModel,
  type Options
} from "./Options.ts"
import { lookUp } from "./Prices.ts"
import { resolveId, splitId } from "./Providers.ts"
import { onFirstUse, reusing } from "./Reuse.ts"
import { tokensInPath, withoutTokens } from "./Secrets.ts"

export type { LanguageModelV4 }
export type { Dialect } from "./Dialects.ts"
export type { AiSdkOptions, EffectAiOptions, FallbackOptions, Options } from "./Options.ts"

const aiSdk = onFirstUse(() => import("./adapters/AiSdk.ts"))
const effectAi = onFirstUse(() => import("./adapters/EffectAi.ts"))

/** What a layer has looked up already. */
interface Access {
  readonly address: Address
  readonly key: Redacted.Redacted
}

type Connection = Effect.Effect<Model.Model, InvalidModel | ModelUnauthorized>

/** How a layer looks up the address and the key of a model that was made here. */
const connections = new WeakMap<Model.Model, Connection>()

const connected = (model: Model.Model): Connection => connections.get(model) ?? Effect.succeed(model)

const build = (id: string, options: Options, access?: Access): Model.Model => {
  const [name, provider] = resolveId(id)
  checkOptions(options)
  const fullId = `${name.provider}:${name.model}`
  const address = access ? Effect.succeed(access.address) : findAddress(fullId, provider, options)

  const keyOf = access ? Effect.succeed(access.key) : findKey(fullId, provider, options)

  const senderFor = reusing((traits: Traits, baseURL: string, source: string | undefined, apiKey: string) => {
    const sdkModel = onFirstUse(() => provider.load(name.model, { baseURL, apiKey, fetch: fetchInPlace }, traits))
    const report = reporting(fullId, [apiKey, ...tokensInPath(baseURL)], adviceOn({ baseURL, source }, provider))
    return (target: Target, request: Model.Request) =>
      Effect.flatMap(sdkModel, (model) => Effect.flatMap(aiSdk, (sdk) => report(sdk.generate(model, target, request))))
  })
  const addressOrRejection = Effect.mapError(address, ({ message }) => new ModelRejected({ message }))

  const send = (target: Target, request: Model.Request): Effect.Effect<Reply, Model.ModelError> => {
    // The SDKs would leave such a tool out, and carry on.
    const foreign = request.providerTools.find((tool) => !tool.id.startsWith(`${name.provider}.`))
    if (foreign !== undefined) {
      const message = `${fullId} can't run ${foreign.id}. Remove that tool, or use a model of its provider.`
      return new ModelRejected({ message })
    }
    return Effect.flatMap(addressOrRejection, ({ baseURL, source }) =>
      Effect.flatMap(keyOf, (key) => senderFor(target.traits, baseURL, source, Redacted.value(key))(target, request))
    )
  }

  const listing = provider.hosted
    ? lookUp(name)
    : Effect.matchEffect(address, {
        onSuccess: ({ baseURL }) => lookUp(name, baseURL),
        onFailure: () => Effect.succeed(undefined)
      })
  const maxOutputTokens = provider.hosted ? 8192 : 4096
  const server = Effect.zipWith(address, keyOf, ({ baseURL }, key) => ({ baseURL, key })).pipe(
    Effect.orElseSucceed(() => undefined)
  )
  let loaded: Effect.Effect<unknown> | undefined
  // Loading the SDK takes longer than a rate's margin, so a limited model does that before it takes its turn.
  const preload = (baseURL: string) =>
    (loaded ??= onFirstUse(() =>
      provider.load(name.model, { baseURL, apiKey: "none", fetch: fetchInPlace }, traitsOf(name, {}))
    ))
  const shown = Effect.orElseSucceed(
    Effect.flatMap(address, ({ baseURL }) => Effect.as(Effect.zip(aiSdk, preload(baseURL)), withoutTokens(baseURL))),
    () => undefined
  )
  const parts = { id: fullId, name, provider: name.provider, maxOutputTokens, listing, send, address: shown }
  const model = assemble(provider.hosted ? parts : { ...parts, server }, options)
  const connect = Effect.gen(function* () {
    const ready = build(id, options, { address: yield* address, key: yield* keyOf })
    // Loads the price data, which also holds the window.
    yield* Model.priceOf(ready, 0)
    return ready
  })
  connections.set(model, connect)
  return model
}

/**
 * The model named `provider:model`. Its key is read, and its SDK loaded, when it is first called.
 * Throws `InvalidModel` for a bad id or bad options.
 */
export const make = (id: string, options: Options = {}): Model.Model => build(id, options)

const checked = <A>(attempt: () => A): Effect.Effect<A, InvalidModel> =>
  Effect.try(attempt).pipe(
    Effect.catchAll(({ error }) => (error instanceof InvalidModel ? Effect.fail(error) : Effect.die(error)))
  )

const isModel = (value: unknown): value is Model.Model => Predicate.isFunction(dig(value, "generate"))

/**
 * A model that tries these in order. It moves on from one that is unavailable, out of credit or silent, which then comes
 * last for the `cooldown`. Throws `InvalidModel` for a bad list or bad options.
 */
export const fallback = (models: ReadonlyArray<Model.Model | string>, options: FallbackOptions = {}): Model.Model => {
  const [first, ...others] = Arr.isArray(models)
    ? models.map((each) => (typeof each === "string" ? make(each) : each))
    : []
  if (!isModel(first) || !others.every(isModel))
    throw new InvalidModel({
      message: "Models.fallback takes a list of one or more models or their ids, and no layers."
    })
  checkFallbackOptions(options)
  const cooldown = Duration.toMillis(options.cooldown ?? "1 minute")
  const coolsUntil = new Map<number, number>()
  const model = fallbackOf([first, ...others], cooldown, coolsUntil)
  const connect = Effect.zipWith(connected(first), Effect.forEach(others, connected), (one, more) =>
    fallbackOf([one, ...more], cooldown, coolsUntil)
  )
  connections.set(model, connect)
  return model
}

/**
 * Provides a model, or the one named `provider:model`. It fails as it is built if an id, options or a key won't do, so a
 * fallback's second model is checked before it is needed.
 */
export const layer = (
  model: Model.Model | string,
  options?: Options
): Layer.Layer<Model.Model, InvalidModel | ModelUnauthorized> =>
  Layer.effect(
    Model.Model,
    Effect.suspend(() => {
      if (!isModel(model))
        return Effect.flatMap(
          checked(() => make(model, options)),
          connected
        )
      return options === undefined
        ? connected(model)
        : new InvalidModel({ message: "Models.layer takes options only with an id. Give them to Models.make." })
    })
  )

/** Adapts a model of the AI SDK, version 6 or 7. Throws `InvalidModel` for another version or bad options. */
export const fromAiSdk = (given: LanguageModelV3 | LanguageModelV4, options: AiSdkOptions = {}): Model.Model => {
  if (given?.specificationVersion !== "v3" && given?.specificationVersion !== "v4") {
    throw new InvalidModel({
      message: "Models.fromAiSdk takes a LanguageModelV3 or V4. Use a provider made for AI SDK 6 or 7."
    })
  }
  checkAiSdkOptions(options)
  watch(given)
  const model = given.specificationVersion === "v4" ? fromV4(given) : given
  // Only the SDK for compatible servers has this setting. Its provider has whatever name the user gave it.
  const sendsSchemas = dig(given, "supportsStructuredOutputs")
  const api = sendsSchemas === undefined ? model.provider : "openai-compatible"
  const name = { provider: model.provider.replace(/\..*/, ""), model: model.modelId, api }
  const id = options.id ?? `${name.provider}:${name.model}`
  const listing = Effect.flatMap(lookUp(splitId(id)), (entry) => (entry ? Effect.succeed(entry) : lookUp(name)))
  const send = (target: Target, request: Model.Request) =>
    Effect.flatMap(aiSdk, (sdk) => sdk.generate(sdk.onCopies(model), target, request)).pipe(
      reporting(id, options.secrets)
    )
  const dialect = sendsSchemas === false ? { outputSchema: "never" as const } : {}
  return assemble(
    {
      id,
      name,
      provider: name.provider,
      maxOutputTokens: 4096,
      listing,
      dialect,
      send,
      address: Effect.as(aiSdk, undefined)
    },
    options
  )
}

/**
 * Adapts an @effect/ai `LanguageModel` service. That interface takes no token limit, so give `maxOutputTokens` the
 * value that the model is configured with. Throws `InvalidModel` for bad options.
 */
export const fromEffectAi = (model: LanguageModel.Service, options: EffectAiOptions): Model.Model => {
  if (typeof model?.generateText !== "function") {
    throw new InvalidModel({
      message: "Models.fromEffectAi takes the service, not its layer. Get it with `yield* LanguageModel.LanguageModel`."
    })
  }
  checkEffectAiOptions(options)
  const { id } = options
  const name = splitId(id)
  // Its metadata has other shapes than the AI SDK's for the same provider, so the two must not exchange it.
  const provider = `effect-ai/${name.provider}`
  const send = (target: Target, request: Model.Request) =>
    effectAi.pipe(
      Effect.flatMap((adapter) => adapter.generate(model, target, request)),
      reporting(id, options.secrets)
    )
  const dialect = { filesInResults: false, outputSchema: "never" } as const
  return assemble(
    {
      id,
      name,
      provider,
      maxOutputTokens: 4096,
      hasFixedLimit: true,
      listing: lookUp(name),
      dialect,
      send,
      address: Effect.as(effectAi, undefined)
    },
    options
  )
}
