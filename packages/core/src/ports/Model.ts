import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as Schedule from "effect/Schedule"
import type { AssistantPart, Message } from "../domain/Message.ts"
import type { ModelError } from "../domain/ModelErrors.ts"
import type { Price, TokenUsage } from "../domain/Usage.ts"

export type {
  AssistantMessage,
  AssistantPart,
  ContentPart,
  FilePart,
  Message,
  Prompt,
  ProviderPart,
  ReasoningPart,
  TextPart,
  ToolCallPart,
  ToolMessage,
  ToolResult,
  UserMessage
} from "../domain/Message.ts"
export { textOf } from "../domain/Message.ts"
export type { ModelError, Price, TokenUsage }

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
  readonly maxOutputTokens: number
  /** The JSON Schema of the final answer. The instructions already state it, so a model may ignore this. */
  readonly outputSchema?: object | undefined
  /** When given, the model streams, and passes on each piece of the reply's text as it arrives. */
  readonly onText?: ((text: string) => void) | undefined
}

export interface Reply {
  readonly content: ReadonlyArray<AssistantPart>
  /** `length` means that the token limit cut the reply off, and `paused` that the provider wants to be called again. */
  readonly finish: "stop" | "length" | "paused"
  /** Left out when the provider reported none. The call's estimate then counts as spent. */
  readonly usage?: TokenUsage | undefined
}

/** What a model is good for, in words that another model can choose by. */
export interface Manifest {
  readonly strengths: ReadonlyArray<string>
  readonly cautions: ReadonlyArray<string>
  readonly costClass: "cheap" | "moderate" | "expensive"
}

export interface Model {
  /** The name in policies, usage and events, such as `anthropic:claude-sonnet-4-6`. */
  readonly id: string
  /** Models of one provider understand each other's reasoning and provider parts. */
  readonly provider: string
  /** The most that a reply may hold. Each call reserves this much. */
  readonly maxOutputTokens: number
  /** In tokens. Unset, a conversation is shortened only after the model reports an overflow. */
  readonly contextWindow?: number | undefined
  /** The price of a call with this many input tokens, or nothing if it is unknown. */
  readonly price?: ((inputTokens: number) => Effect.Effect<Price | undefined>) | undefined
  readonly manifest?: Manifest | undefined
  /** When to try a failed call again. The engine runs it, so that every try is reserved and counted. A refusal is final. */
  readonly retry?: Schedule.Schedule<unknown, ModelError> | undefined
  /** Makes one request. Interrupting it aborts the request. */
  readonly generate: (request: Request) => Effect.Effect<Reply, ModelError>
}

/** The model of every agent that has none of its own. */
export const Model = Context.GenericTag<Model>("@effect-swarm/core/Model")

export const layer = (model: Model): Layer.Layer<Model> => Layer.succeed(Model, model)
