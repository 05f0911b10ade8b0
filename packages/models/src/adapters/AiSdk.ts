import { AISDKError, APICallError, type LanguageModelV3, type LanguageModelV3StreamPart } from "@ai-sdk/provider"
import type { Model } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Stream from "effect/Stream"
import { dig, Fault, inBandFault, messageOf, transportFault } from "../Faults.ts"
import { type Call, callOf } from "./AiSdkRequest.ts"
import { withSignsIn } from "./Ending.ts"
import { wellFormed } from "./History.ts"
import { silenceOf } from "./StreamLimits.ts"
import { mended, mender } from "./OpenRouter.ts"
import { unwrapped, unwrapping } from "./OutputFormat.ts"
import { gather, replyOf } from "./Reply.ts"
import type { Target } from "./Target.ts"
import { wireOf, withDigits } from "./Wire.ts"

type SdkModel = Pick<LanguageModelV3, "doGenerate" | "doStream">

const unsendable = /^AI_(InvalidArgument|InvalidPrompt|UnsupportedFunctionality|LoadSetting|NoSuchModel)Error$/

/** These errors quote the data that they couldn't read, which is the conversation's content. */
const isGarbled = (error: unknown) =>
  /^AI_(JSONParse|TypeValidation)Error$|^\$?ZodError$/.test(String(dig(error, "name")))

const garbled = Fault.Lost({ detail: "its data can't be read" })

// An APICallError holds the whole request, so only chosen fields are taken from it.
const faultOf = (error: unknown): Fault => {
  if (APICallError.isInstance(error)) {
    const { statusCode: status, responseBody: body, responseHeaders: headers } = error
    if (status === undefined) return transportFault(error)
    if (status < 300)
      return error.data === undefined ? Fault.Unreadable({ detail: error.message }) : inBandFault(error.data)
    const detail = error.data === undefined && body ? body : error.message
    return Fault.Status({ status, detail: detail || "no reason was given", body, headers })
  }
  if (isGarbled(error)) return garbled
  if (!AISDKError.isInstance(error)) return transportFault(error)
  if (error.name === "AI_LoadAPIKeyError") return Fault.Status({ status: 401, detail: error.message })
  return unsendable.test(error.name)
    ? Fault.Unsendable({ detail: error.message })
    : Fault.Lost({ detail: error.message })
}

const respond = Effect.fnUntraced(function* (
  model: SdkModel,
  { options, provider }: Target,
  request: Model.Request,
  call: Call["options"]
) {
  const hear = <A>(next: () => PromiseLike<A>) =>
    Effect.timeoutFail(Effect.tryPromise({ try: () => next(), catch: faultOf }), silenceOf(options, request))

  if (request.onText === undefined) {
    const whole = yield* hear(() => model.doGenerate(call))
    return { ...(provider === "openrouter" ? mended(whole) : whole), signs: withSignsIn({}, whole.response?.body) }
  }

  // Raw chunks include the provider's pings, which show that a stream with no output yet is alive.
  const reader = (yield* hear(() => model.doStream({ ...call, includeRawChunks: true }))).stream.getReader()
  const parts = Stream.repeatEffectOption(
    Effect.tryPromise({ try: () => reader.read(), catch: faultOf }).pipe(
      Effect.mapError(Option.some),
      Effect.flatMap(({ done, value }): Effect.Effect<LanguageModelV3StreamPart, Option.Option<Fault>> => {
        if (done) return Effect.fail(Option.none())
        return value.type === "error" && isGarbled(value.error)
          ? Effect.fail(Option.some(garbled))
          : Effect.succeed(value)
      })
    )
  )
  return yield* gather(provider === "openrouter" ? Stream.mapConcat(parts, mender()) : parts, request, options)
})

/** For a model that isn't ours. Its middleware may change a request in place. */
export const onCopies = (model: SdkModel): SdkModel => {
  const copyOf = ({ abortSignal, ...call }: Call["options"]) => ({
    ...wellFormed(call),
    ...(abortSignal && { abortSignal })
  })
  return { doGenerate: (call) => model.doGenerate(copyOf(call)), doStream: (call) => model.doStream(copyOf(call)) }
}

/** Makes one request through an AI SDK model. However it ends, the HTTP request ends with it. */
export const generate = Effect.fnUntraced(function* (model: SdkModel, target: Target, request: Model.Request) {
  const { format, options, prefix } = yield* Effect.try({
    try: () => callOf(target, request),
    catch: (error) => Fault.Unsendable({ detail: messageOf(error) })
  })
  const controller = new AbortController()
  yield* Effect.addFinalizer(() => Effect.sync(() => controller.abort()))
  // An SDK drops a provider's tool that it doesn't know, or every other tool beside one, and carries on.
  const ids = request.providerTools.map(({ id }) => id).join(", ")
  const wire = wireOf(controller.signal, request, ids === "" ? 0 : (options.tools?.length ?? 0))
  const heard = format?.isWrapped && request.onText ? { ...request, onText: unwrapping(request.onText) } : request
  const response = yield* Effect.either(respond(model, target, heard, { ...options, abortSignal: controller.signal }))
  if (wire.lacksTools) {
    const detail = `a tool would be left out: it doesn't know ${ids}, or can't use that beside other tools`
    return yield* Effect.fail(Fault.Unsendable({ detail }))
  }
  if (wire.tooLarge) return yield* Effect.fail(Fault.Endless({ detail: `it has ${wire.tooLarge.message}` }))
  const reply = yield* Effect.mapBoth(
    Effect.flatMap(response, (whole) => replyOf(target, whole, prefix)),
    {
      onFailure: (fault): Fault => ({ ...fault, secrets: wire.secrets() }),
      onSuccess: (read) => withDigits(wire, read)
    }
  )
  return format?.isWrapped ? { ...reply, content: reply.content.map(unwrapped) } : reply
}, Effect.scoped)
