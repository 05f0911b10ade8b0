import * as Cause from "effect/Cause"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { AssistantPart, Message } from "../domain/Message.ts"
import { isModelError, type ModelError } from "../domain/ModelErrors.ts"
import type { RateLimit } from "../domain/RateLimit.ts"
import type { Price, TokenUsage } from "../domain/Usage.ts"
import type { Backoff, Retry } from "./Retries.ts"

export type {
  AssistantMessage,
  AssistantPart,
  ContentPart,
  FilePart,
  Message,
  Prompt,
  ProviderPart,
  ReasoningPart,
  ReplyTextPart,
  TextPart,
  ToolCallPart,
  ToolMessage,
  ToolResult,
  UserMessage
} from "../domain/Message.ts"
export { textOf } from "../domain/Message.ts"
export type { Backoff, ModelError, Price, Retry, TokenUsage }

/** A tool as the model sees it. `parameters` is a JSON Schema. */
export interface ToolSpec {
  readonly name: string
  readonly description: string
  readonly parameters: object
}

/** A tool that the provider runs itself, such as `{ id: "anthropic.web_search_20250305", name: "web_search" }`. */
export interface ProviderTool {
  readonly id: `${string}.${string}`
  readonly name: string
  readonly args?: Readonly<Record<string, unknown>> | undefined
}

export interface Request {
  /** Empty when the agent has none. */
  readonly instructions: string
  readonly messages: ReadonlyArray<Message>
  readonly tools: ReadonlyArray<ToolSpec>
  readonly providerTools: ReadonlyArray<ProviderTool>
  /**
   * On a step that offers no tools, those that the earlier steps were offered. A provider that wants them to stay
   * declared gets them with a tool choice of none, and any other model may ignore this.
   */
  readonly withheld?: Pick<Request, "tools" | "providerTools"> | undefined
  /** It is less than the model's own where the window or a budget has no room for that. */
  readonly maxOutputTokens: number
  /** The JSON Schema of the final answer. The instructions already state it, so a model may ignore this. */
  readonly outputSchema?: object | undefined
  /** The model has answered outside that Schema, and has one try left. Keeping to it now matters more than the tools. */
  readonly lastTry?: boolean | undefined
  /** When given, the model streams, and passes on each piece of the reply's text as it arrives. */
  readonly onText?: ((text: string) => void) | undefined
}

export interface Reply {
  readonly content: ReadonlyArray<AssistantPart>
  /** `length` means that the token limit cut the reply off, and `paused` that the provider wants to be called again. */
  readonly finish: "stop" | "length" | "paused"
  /** Left out when the provider reported none. The call's estimate then counts as spent. */
  readonly usage?: TokenUsage | undefined
  /** What the call cost, where more is known than its usage at the model's price. */
  readonly usd?: number | undefined
}

/** What a model is good for, in words that another model can choose by. */
export interface Manifest {
  readonly strengths: ReadonlyArray<string>
  readonly cautions: ReadonlyArray<string>
  readonly costClass: "cheap" | "moderate" | "expensive"
}

/** Like a handler, a model's function may give a value, a promise or an Effect. */
type Given<A, E> = Effect.Effect<A, E> | PromiseLike<A> | A

export interface Model {
  /** The name in policies, usage and events, such as `anthropic:claude-sonnet-4-6`. */
  readonly id: string
  /** Models of one provider understand each other's reasoning and provider parts. */
  readonly provider: string
  /** The most that a reply may hold. Each call reserves this much. */
  readonly maxOutputTokens: number
  /** The least that a request's limit is lowered to. Default 256. */
  readonly minOutputTokens?: number | undefined
  /** The most that a page of a PDF is billed, in tokens. Default: as much as Claude's. */
  readonly pageTokens?: number | undefined
  /** In tokens. Unset, a conversation is shortened only after the model reports an overflow. */
  readonly contextWindow?: number | undefined
  /** The price of a call with this many input tokens, or nothing if it is unknown. */
  readonly price?: ((inputTokens: number) => Given<Price | undefined, never>) | undefined
  readonly manifest?: Manifest | undefined
  /**
   * When to try a failed call again: never without it, and `{}` is the providers' backoff. The engine runs it, so that
   * every try is reserved and counted. A refusal is final.
   */
  readonly retry?: Retry | undefined
  /**
   * For a model that stands for others. The engine gives it `call`, which checks, reserves and journals one try on one
   * of them, and uses neither its `retry` nor its `generate`. A try that the policy forbids is a `PolicyViolation`.
   * `failuresOf` counts the tries on a model that failed before the task was parked for a limit.
   */
  readonly route?:
    | (<A, E>(call: (model: Model) => Effect.Effect<A, E>, failuresOf: (model: Model) => number) => Effect.Effect<A, E>)
    | undefined
  /** The engine keeps it over the whole fleet, for each try. A try is reserved only once it may go, so the wait costs nothing. */
  readonly rateLimit?: RateLimit<{ readonly scope: string }> | undefined
  /** Where it is served, with no secret in it. With `id`, that is the key of a `rateLimit` that names none. It is asked before each limited try takes its turn. */
  readonly address?: (() => Given<string | undefined, never>) | undefined
  /** Makes one request. If the reply is no longer wanted, an Effect is interrupted, and `signal` aborts. */
  readonly generate: (request: Request, options: { readonly signal: AbortSignal }) => Given<Reply, ModelError>
}

/** The model of every agent that has none of its own. */
export const Model = Context.GenericTag<Model>("@effect-swarm/core/Model")

export const layer = (model: Model): Layer.Layer<Model> => Layer.succeed(Model, model)

const isEffect = <A, E>(given: Given<A, E>): given is Effect.Effect<A, E> => Effect.isEffect(given)

const toEffect = <A, E>(given: Given<A, E>) => (isEffect(given) ? given : Effect.promise(async (): Promise<A> => given))

/** Makes one request, whichever way the model is written. What it throws is a defect, unless that is a `ModelError`. */
export const generate = (model: Model, request: Request): Effect.Effect<Reply, ModelError> =>
  Effect.suspend(() => {
    const controller = new AbortController()
    const given = Effect.suspend(() => toEffect(model.generate(request, controller)))
    return Effect.uninterruptibleMask((restore) =>
      Effect.catchAllCause(restore(given), (cause) => {
        if (Cause.isInterruptedOnly(cause)) controller.abort()
        const [thrown] = Cause.defects(cause)
        return isModelError(thrown) ? Effect.fail(thrown) : Effect.failCause(cause)
      })
    )
  })

export const priceOf = (model: Model, inputTokens: number): Effect.Effect<Price | undefined> =>
  Effect.suspend(() => (model.price ? toEffect(model.price(inputTokens)) : Effect.succeed(undefined)))

export const addressOf = (model: Model): Effect.Effect<string | undefined> =>
  Effect.suspend(() => (model.address ? toEffect(model.address()) : Effect.succeed(undefined)))
