import { Model, ModelRejected } from "@effect-swarm/core"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"

export interface ToolCall {
  readonly name: string
  /** A value, sent as JSON, or a string, sent as it is, which is how to script malformed JSON. Default `{}`. */
  readonly arguments?: unknown
  readonly id?: string | undefined
}

/** One reply. A string is a reply with that text. */
export type Step =
  | string
  | {
      readonly text?: string | undefined
      /** Sent as JSON text, after any `text`. */
      readonly json?: unknown
      readonly toolCalls?: ReadonlyArray<ToolCall> | undefined
      /** `null` reports none. By default a token is four characters, and a reply holds at most the request's limit. */
      readonly usage?: Model.TokenUsage | null | undefined
      readonly finish?: Model.Reply["finish"] | undefined
      /** Passes on Effect's clock, before the reply or the error. */
      readonly latency?: Duration.DurationInput | undefined
      /** Fails the call instead of replying. */
      readonly error?: Model.ModelError | undefined
    }

/** Steps played in sequence, or a function of the request and the number of requests before it. */
export type Script =
  | ReadonlyArray<Step>
  | ((request: Model.Request, index: number) => Step | Promise<Step> | Effect.Effect<Step, Model.ModelError>)

export interface Options {
  /** Default `scripted`. */
  readonly id?: string | undefined
  /** Default `scripted`. */
  readonly provider?: string | undefined
  readonly price?: Model.Price | undefined
  /** Default 256. */
  readonly maxOutputTokens?: number | undefined
  readonly contextWindow?: number | undefined
  /** For the steps that have none of their own. */
  readonly latency?: Duration.DurationInput | undefined
  /** Without it, a failed call is not tried again. */
  readonly retry?: Model.Retry | undefined
  readonly rateLimit?: Model.Model["rateLimit"]
}

export interface ScriptedModel extends Model.Model {
  /** Every request so far, in the order of arrival, failed ones included. */
  readonly requests: ReadonlyArray<Model.Request>
}

const stepAt = (script: Script, request: Model.Request, index: number): Effect.Effect<Step, Model.ModelError> => {
  if (typeof script === "function") {
    const step = script(request, index)
    if (Effect.isEffect(step)) return step
    return step instanceof Promise ? Effect.promise(() => step) : Effect.succeed(step)
  }
  const step = script[index]
  if (step !== undefined) return Effect.succeed(step)
  return new ModelRejected({
    message: `The script ran out: this is request ${index + 1}, and it has ${script.length} step(s). Add a step, or script the model with a function.`
  })
}

const sizeOf = (part: Model.AssistantPart): number => {
  switch (part.type) {
    case "text":
    case "reasoning":
      return part.text.length
    case "file":
      return part.data.length
    case "tool-call":
      return part.name.length + part.arguments.length
    case "provider":
      return JSON.stringify(part).length
  }
}

const tokensOf = (parts: ReadonlyArray<Model.AssistantPart>): number =>
  Math.ceil(parts.reduce((sum, part) => sum + sizeOf(part), 0) / 4)

const usageOf = (request: Model.Request, content: ReadonlyArray<Model.AssistantPart>): Model.TokenUsage => ({
  inputTokens: tokensOf([
    { type: "text", text: request.instructions },
    ...request.messages.flatMap((message) =>
      message.role === "tool" ? message.results.flatMap((result) => result.content) : message.content
    )
  ]),
  outputTokens: Math.min(request.maxOutputTokens, tokensOf(content))
})

/** A model that plays a script, and keeps the requests that it received. */
export const make = (script: Script, options: Options = {}): ScriptedModel => {
  const requests: Array<Model.Request> = []
  const { price } = options

  const generate = Effect.fnUntraced(function* (request: Model.Request) {
    // The caller may go on appending to its array of messages.
    const index = requests.push({ ...request, messages: [...request.messages] }) - 1
    const played = yield* stepAt(script, request, index)
    const step: Exclude<Step, string> = typeof played === "string" ? { text: played } : played
    const latency = step.latency ?? options.latency
    if (latency !== undefined) yield* Effect.sleep(latency)
    if (step.error !== undefined) return yield* Effect.fail(step.error)

    const text = (step.text ?? "") + (step.json === undefined ? "" : JSON.stringify(step.json))
    const calls = (step.toolCalls ?? []).map(({ id, name, arguments: args = {} }, position): Model.ToolCallPart => ({
      type: "tool-call",
      id: id ?? `scripted_${index}_${position}`,
      name,
      arguments: typeof args === "string" ? args : JSON.stringify(args)
    }))
    const content: ReadonlyArray<Model.AssistantPart> = text === "" ? calls : [{ type: "text", text }, ...calls]
    if (request.onText !== undefined) for (const word of text.match(/\S+\s*|\s+/g) ?? []) request.onText(word)
    const reply: Model.Reply = { content, finish: step.finish ?? "stop" }
    return step.usage === null ? reply : { ...reply, usage: step.usage ?? usageOf(request, content) }
  })

  return {
    id: options.id ?? "scripted",
    provider: options.provider ?? "scripted",
    maxOutputTokens: options.maxOutputTokens ?? 256,
    contextWindow: options.contextWindow,
    price: price && (() => Effect.succeed(price)),
    retry: options.retry,
    rateLimit: options.rateLimit,
    generate,
    requests
  }
}

/** Provides a scripted model, whose script starts afresh each time the layer is built. */
export const layer = (script: Script, options?: Options): Layer.Layer<Model.Model> =>
  Layer.sync(Model.Model, () => make(script, options))
