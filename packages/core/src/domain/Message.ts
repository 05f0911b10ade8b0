import * as Schema from "effect/Schema"

/** What a provider attached to a part and needs back with it, such as a thinking signature. JSON. */
const metadata = Schema.optional(Schema.Unknown)

export const TextPart = Schema.Struct({ type: Schema.Literal("text"), text: Schema.String, metadata })
export type TextPart = typeof TextPart.Type

/** An image or another file. */
export const FilePart = Schema.Struct({
  type: Schema.Literal("file"),
  mediaType: Schema.NonEmptyString,
  data: Schema.Uint8ArrayFromSelf,
  filename: Schema.optional(Schema.String),
  metadata
})
export type FilePart = typeof FilePart.Type

export const ContentPart = Schema.Union(TextPart, FilePart)
export type ContentPart = typeof ContentPart.Type

/** Text, or text with images and files. */
export const Prompt = Schema.Union(Schema.String, Schema.Array(ContentPart))
export type Prompt = typeof Prompt.Type

export interface ReasoningPart {
  readonly type: "reasoning"
  readonly text: string
  readonly metadata?: unknown
}

export interface ToolCallPart {
  readonly type: "tool-call"
  /** In a history this is the engine's id, which replaces the provider's. */
  readonly id: string
  readonly name: string
  /** JSON text as the model wrote it, so possibly malformed. */
  readonly arguments: string
  readonly metadata?: unknown
}

/** A part that only its provider understands, such as the call or result of a tool that the provider ran. JSON. */
export interface ProviderPart {
  readonly type: "provider"
  readonly data: unknown
}

export interface ReplyTextPart extends TextPart {
  /** A note on the work in hand, which is no part of the answer. */
  readonly commentary?: boolean | undefined
}

export type AssistantPart = ReplyTextPart | FilePart | ReasoningPart | ToolCallPart | ProviderPart

export interface UserMessage {
  readonly role: "user"
  readonly content: ReadonlyArray<ContentPart>
}

export interface AssistantMessage {
  readonly role: "assistant"
  /** Who wrote it. Reasoning, provider parts and metadata go back to this provider only. */
  readonly provider: string
  readonly content: ReadonlyArray<AssistantPart>
}

export interface ToolResult {
  readonly id: string
  readonly name: string
  readonly isError: boolean
  readonly content: ReadonlyArray<ContentPart>
}

/** Follows an assistant message that has calls, with one result for each, in call order. */
export interface ToolMessage {
  readonly role: "tool"
  readonly results: ReadonlyArray<ToolResult>
}

export type Message = UserMessage | AssistantMessage | ToolMessage

export const text = (value: string): TextPart => ({ type: "text", text: value })

export const partsOf = (prompt: Prompt): ReadonlyArray<ContentPart> =>
  typeof prompt === "string" ? [text(prompt)] : prompt

/** The text in a message's parts, joined. */
export const textOf = (parts: ReadonlyArray<AssistantPart>): string =>
  parts.map((part) => (part.type === "text" ? part.text : "")).join("")

export const callsOf = (message: AssistantMessage): ReadonlyArray<ToolCallPart> =>
  message.content.filter((part) => part.type === "tool-call")

/** Whether a reply holds nothing but reasoning and blank text. Providers refuse a history with such a turn. */
export const isEmpty = ({ content }: AssistantMessage): boolean =>
  content.every((part) => part.type === "reasoning" || (part.type === "text" && part.text.trim() === ""))
