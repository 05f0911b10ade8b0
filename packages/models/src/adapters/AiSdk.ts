import { AISDKError, APICallError, type LanguageModelV3, type LanguageModelV3StreamPart } from "@ai-sdk/provider"
import type { Model } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import { dig, Fault, inBandFault, messageOf, transportFault } from "../Faults.ts"
import { type Call, callOf } from "./AiSdkRequest.ts"
import { withSignsIn } from "./Ending.ts"
import { wellFormed } from "./History.ts"
import { silenceOf } from "./StreamLimits.ts"
import { mended, mender } from "./OpenRouter.ts"
import { unwrapped, unwrapping } from "./OutputFormat.ts"
import { replyOf, type Response } from "./Reply.ts"
import { gather } from "./StreamedReply.ts"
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

/** Waits for the work, unless `silence` fails first. A race would fork a fiber for each, at several times the cost. */
const hear = <A>(work: () => PromiseLike<Effect.Effect<A, Fault>>, silence: Effect.Effect<never, Fault>) =>
  Effect.flatMap(Effect.fork(Effect.interruptible(silence)), (timer) =>
    Effect.async<A, Fault>((resume) => {
      const end = (outcome: Effect.Effect<A, Fault>) => {
        resume(outcome)
        timer.unsafeInterruptAsFork(timer.id())
      }
      timer.addObserver(resume)
      work().then(end, (error) => end(Effect.fail(faultOf(error))))
      return Fiber.interruptFork(timer)
    })
  )

const whole = (model: SdkModel, { options, provider }: Target, request: Model.Request, call: Call["options"]) => {
  const { duration, onTimeout } = silenceOf(options, request)
  return hear(
    async () => {
      const result = await model.doGenerate(call)
      const signs = withSignsIn({}, result.response?.body)
      return Effect.succeed<Response>({ ...(provider === "openrouter" ? mended(result) : result), signs })
    },
    Effect.zipRight(Effect.sleep(duration), Effect.failSync(onTimeout))
  )
}

const streamed = (model: SdkModel, { options, provider }: Target, request: Model.Request, call: Call["options"]) =>
  gather(request, options, ({ add, begin, silence }) =>
    hear(async () => {
      // Raw chunks include the provider's pings, which show that a stream with no output yet is alive.
      const reader = (await model.doStream({ ...call, includeRawChunks: true })).stream.getReader()
      const mend = provider === "openrouter" ? mender() : (part: LanguageModelV3StreamPart) => [part]
      begin()
      while (true) {
        const { done, value } = await reader.read()
        if (done || call.abortSignal?.aborted) return Effect.void
        if (value.type === "error" && isGarbled(value.error)) return Effect.fail(garbled)
        try {
          for (const part of mend(value)) {
            const fault = add(part)
            if (fault) return Effect.fail(fault)
          }
        } catch (defect) {
          // What the caller's `onText` throws is no fault of the provider's.
          return Effect.die(defect)
        }
      }
    }, silence)
  )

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
  // An SDK drops a provider's tool that it doesn't know, or every other tool beside one, and carries on.
  const ids = request.providerTools.map(({ id }) => id).join(", ")
  const wire = wireOf(controller.signal, request, ids === "" ? 0 : (options.tools?.length ?? 0))
  const { onText } = request
  const heard = format?.isWrapped && onText ? { ...request, onText: unwrapping(onText) } : request
  const respond = onText === undefined ? whole : streamed
  const response = yield* Effect.onExit(
    Effect.either(respond(model, target, heard, { ...options, abortSignal: controller.signal })),
    // An abort makes an error with a stack, so a call that is over is spared it.
    (exit) =>
      wire.isRead && Exit.isSuccess(exit) && Either.isRight(exit.value)
        ? Effect.void
        : Effect.sync(() => controller.abort())
  )
  if (wire.lacksTools) {
    const detail = `a tool would be left out: it doesn't know ${ids}, or can't use that beside other tools`
    return yield* Effect.fail(Fault.Unsendable({ detail }))
  }
  if (wire.tooLarge) return yield* Effect.fail(Fault.Endless({ detail: `it has ${wire.tooLarge.message}` }))
  const read = Either.flatMap(response, (all) => replyOf(target, all, prefix))
  if (Either.isLeft(read)) return yield* Effect.fail<Fault>({ ...read.left, secrets: wire.secrets() })
  const reply = withDigits(wire, read.right)
  return format?.isWrapped ? { ...reply, content: reply.content.map(unwrapped) } : reply
})
