import { type Model, ModelRejected } from "@effect-swarm/core"
import { scheduleOf } from "@effect-swarm/core/internal"
import type { PriceCalculation } from "@pydantic/genai-prices"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import { type Reply, type Target, thinkingBudgetOf } from "./adapters/Target.ts"
import { underToolNames } from "./adapters/ToolNames.ts"
import { withOmissions } from "./Omissions.ts"
import { type Dialect, type Name, type Traits, traitsOf } from "./Dialects.ts"
import { dig, type Fault, toModelError } from "./Faults.ts"
import type { Server } from "./local/Probe.ts"
import { InputCheck } from "./local/InputCheck.ts"
import { manifestOf } from "./Manifests.ts"
import { InvalidModel, type Options, reveal, type Secret } from "./Options.ts"
import { exactCost, priceAt } from "./Prices.ts"
import { reusing, reusingUnchanged } from "./Reuse.ts"

/** What differs between the ways of reaching a model. */
export interface Parts {
  readonly id: string
  readonly name: Name
  readonly provider: string
  readonly maxOutputTokens: number
  readonly listing: Effect.Effect<PriceCalculation | undefined>
  /** Whether a request's `maxOutputTokens` never reaches the provider. */
  readonly hasFixedLimit?: boolean
  /** What the way of reaching it can't do, whatever the provider can. */
  readonly dialect?: Partial<Dialect>
  /** Where it is served, with no secret in it. It also loads what a request needs. */
  readonly address: Effect.Effect<string | undefined>
  /** Where it is, if that may be a server of the user's own. */
  readonly server?: Effect.Effect<Server | undefined>
  readonly send: (target: Target, request: Model.Request) => Effect.Effect<Reply, Model.ModelError>
}

/** Turns an adapter's faults into the port's errors, with these secrets removed. */
export const reporting =
  (id: string, secrets: ReadonlyArray<Secret> = [], addressAdvice?: string) =>
  <A>(call: Effect.Effect<A, Fault>): Effect.Effect<A, Model.ModelError> =>
    Effect.catchAll(call, (fault) =>
      Effect.flatMap(Clock.currentTimeMillis, (now) =>
        Effect.fail(toModelError(fault, { id, secrets: secrets.map(reveal), addressAdvice }, now))
      )
    )

/** The least room that a reply is given after its thinking budget. */
const afterThinking = 256

// What is made of a message is kept for as long as the traits are the same object.
const traitsAt = reusing((dialect: Partial<Dialect>, name: Name, baseURL: string) => traitsOf(name, dialect, baseURL))
const withFiles = reusing((traits: Traits, files: Dialect["files"]): Traits => ({ ...traits, files }))

/** A message that was changed in place becomes another object, so the rest of the package can go by identity. */
const versionOf = reusingUnchanged((message: Model.Message): Model.Message => ({ ...message }))

const isListOfObjects = (value: unknown): boolean => Array.isArray(value) && value.every(Predicate.isObject)

/** Adds what every model has: a price, a window, a manifest, a rate limit and a backoff. */
export const assemble = (parts: Parts, options: Options): Model.Model => {
  const { id, name, provider } = parts
  const dialect = { ...parts.dialect, ...options.dialect }
  const traits = traitsOf(name, dialect)
  const thinking = thinkingBudgetOf(traits, options)
  const maxOutputTokens = options.maxOutputTokens ?? parts.maxOutputTokens + thinking
  if (maxOutputTokens <= thinking) {
    throw new InvalidModel({
      message: `maxOutputTokens (${maxOutputTokens}) includes the thinking budget (${thinking}), so it must be larger.`
    })
  }
  const { rateLimit, price, manifest } = options
  const hourCache = dig(options.providerOptions, "anthropic", "cacheControl", "ttl") === "1h"

  let listed: PriceCalculation | undefined
  const listing = Effect.map(parts.listing, (entry) => (listed = entry))
  const statedWindow = () => options.contextWindow ?? listed?.model.context_window ?? undefined

  const omitting = withOmissions(id)
  const inputCheck = new InputCheck(id, name.model)

  const generate = Effect.fnUntraced(function* (given: Model.Request) {
    if (!isListOfObjects(given.messages))
      return yield* new ModelRejected({ message: `${id} needs messages to be a list of objects, each with a role.` })
    const request = { ...given, messages: given.messages.map((message) => versionOf(message)) }
    const server = parts.server && (yield* parts.server)
    const there = server ? traitsAt(dialect, name, server.baseURL) : traits
    const send = (files?: Dialect["files"]) => {
      const known = files ? withFiles(there, files) : there
      return underToolNames(request, there, (renamed) =>
        omitting(request, (hasRefused) =>
          parts.send({ provider, model: name.model, traits: known, options, hasRefused }, renamed)
        )
      )
    }
    // A host that the price data knows is no local server, and refuses what doesn't fit.
    const entry = yield* listing
    const cutsPrompts = options.dialect?.cutsPrompts ?? (there.cutsPrompts && !entry)
    const sent = yield* inputCheck.around(send, request, entry ? undefined : server, {
      files: there.files,
      cutsPrompts
    })
    const { isLocal: _, rawUsage: __, ...reply } = sent
    const usd = entry && !price && reply.usd === undefined ? yield* exactCost(entry, sent) : undefined
    return usd === undefined ? reply : { ...reply, usd }
  })

  return {
    id,
    provider,
    maxOutputTokens,
    minOutputTokens: parts.hasFixedLimit ? maxOutputTokens : thinking > 0 ? thinking + afterThinking : undefined,
    pageTokens: traits.pageTokens,
    // The price data loads on first use, and a local server tells its window only after a call.
    get contextWindow() {
      const window = Math.min(statedWindow() ?? Infinity, inputCheck.window)
      return window < Infinity ? window : undefined
    },
    price: (inputTokens) => Effect.map(listing, (entry) => price ?? (entry && priceAt(entry, inputTokens, hourCache))),
    // What a server tells later is left out, so that every process describes the model alike.
    get manifest() {
      const usual = manifestOf({
        name,
        dialect: traits,
        price: price ?? (listed && priceAt(listed, 0, false)),
        window: statedWindow(),
        isDeprecated: listed?.model.deprecated === true
      })
      return {
        strengths: manifest?.strengths ?? usual.strengths,
        cautions: manifest?.cautions ?? usual.cautions,
        costClass: manifest?.costClass ?? usual.costClass
      }
    },
    retry: scheduleOf({ retry: options.retry ?? {} }),
    rateLimit,
    address: () => parts.address,
    generate
  }
}
