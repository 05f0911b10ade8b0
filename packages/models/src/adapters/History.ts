import type { Model } from "@effect-swarm/core"
import * as Predicate from "effect/Predicate"
import { reads, type Traits } from "../Dialects.ts"
import { quoteInexact } from "../Numbers.ts"
import { reusing } from "../Reuse.ts"
import { callIdsFor, withCallIds } from "./CallIds.ts"
import { stampIn, unstamped } from "./ReplyMetadata.ts"
import type { Target } from "./Target.ts"
import { withoutReasoning } from "./Thinking.ts"

const text = (value: string): Model.TextPart => ({ type: "text", text: value })

const user = (...content: ReadonlyArray<Model.ContentPart>): Model.Message => ({ role: "user", content })

const isTextFile = ({ mediaType }: Model.FilePart): boolean => /^text\/|[/+](json|xml|yaml)(;|$)/.test(mediaType)

/** Providers take few kinds of text file, and each takes different ones, but they all take text. */
const inline = (part: Model.ContentPart): Model.ContentPart =>
  part.type === "file" && isTextFile(part)
    ? text(`${part.filename === undefined ? "" : `${part.filename}:\n`}${new TextDecoder().decode(part.data)}`)
    : part

const isBlank = (part: Model.AssistantPart) => part.type === "text" && part.text.trim() === ""

export const authorOf = ({ model, traits }: Target): string => traits.family ?? model

const isOwn = (message: Model.AssistantMessage, target: Target) =>
  message.provider === target.provider && (stampIn(message, "author") ?? authorOf(target)) === authorOf(target)

const plain = (part: Model.AssistantPart): ReadonlyArray<Model.AssistantPart> => {
  if (part.type === "text") return [text(part.text)]
  return part.type === "tool-call" ? [{ type: part.type, id: part.id, name: part.name, arguments: part.arguments }] : []
}

/** Of another model's turn, only text and calls remain. A turn that then says nothing is left out. */
const assistantTurn = (message: Model.AssistantMessage, target: Target): Model.Message | undefined => {
  const own = target.traits.thinking === "dropped" ? withoutReasoning(message) : message
  const parts = isOwn(message, target) ? own.content : message.content.flatMap(plain)
  const content = parts.filter((part) => !isBlank(part) || (part.type === "text" && isSigned(part)))
  if (content.some((part) => part.type !== "reasoning" && part.type !== "file" && !isBlank(part)))
    return { ...message, content }
  const file = message.content.find((part) => part.type === "file")
  return file && { ...message, content: [...content, text(`[A file of type ${file.mediaType}.]`)] }
}

/** Anthropic rejects a text block that is blank. Gemini may hang a signature on one. */
const isSigned = ({ metadata }: Model.TextPart) => /signature/i.test(JSON.stringify(unstamped(metadata) ?? {}))

const withFilesPlaced = (message: Model.ToolMessage, { hasRefused, traits }: Target): ReadonlyArray<Model.Message> => {
  const after: Array<Model.ContentPart> = []
  const results = message.results.map((result) => {
    const content = result.content.map(inline).map((part) => {
      if (part.type === "text") return part
      if (!reads(traits, part.mediaType) || part.data.length === 0 || hasRefused(part))
        return text(`[A file of type ${part.mediaType}, which this model can't read.]`)
      if (traits.filesInResults && !result.isError && !/^(audio|video)\//.test(part.mediaType)) return part
      after.push(text(`A file returned by the tool call ${result.id}:`), part)
      return text(`[A file of type ${part.mediaType} follows in the next message.]`)
    })
    return { ...result, content: content.filter((part) => !isBlank(part)) }
  })
  const placed: Model.Message = { role: "tool", results }
  return after.length === 0 ? [placed] : [placed, user(...after)]
}

/** Many chat templates want the roles to alternate, starting with the user's, and no provider carries on another's turn. */
const inTurns = (messages: ReadonlyArray<Model.Message>, { provider, traits }: Target) => {
  const turns: Array<Model.Message> = []
  for (const message of messages) {
    const last = turns.at(-1)
    if (last?.role === "user" && message.role === "user") {
      turns[turns.length - 1] = user(...last.content, ...message.content)
    } else if (last?.role === "assistant" && message.role === "assistant" && !isPaused(last)) {
      turns.push(user(text("Go on.")), message)
    } else if (last?.role === "tool" && message.role === "user" && !traits.userAfterResult) {
      turns.push({ role: "assistant", provider, content: [text("I have the results.")] }, message)
    } else if (!last && message.role !== "user") {
      turns.push(user(text("[The conversation's start is left out.]")), message)
    } else turns.push(message)
  }
  const last = turns.at(-1)
  return !last || (last.role === "assistant" && !isPaused(last)) ? [...turns, user(text("Go on."))] : turns
}

/** A provider pauses a turn only amid the work of its own tools. */
const isPaused = ({ content }: Model.AssistantMessage) => content.some((part) => part.type === "provider")

/** What this model can read of a message, if anything. Throws if it can't do without the rest. */
const readable = (message: Model.Message, target: Target): Model.Message | undefined => {
  if (message.role === "tool") return message
  if (message.role === "assistant") return assistantTurn(message, target)
  const content = message.content.map(inline).filter((part) => !isBlank(part))
  const file = target.traits.files.length === 0 ? content.find((part) => part.type === "file") : undefined
  if (file) throw new TypeError(`the prompt has a file of type ${file.mediaType}, and the model reads only text`)
  return content.length === 0 ? user(text("[empty]")) : { role: "user", content }
}

/** What was last made of a message for a model. Each model has traits of its own, and `assemble` replaces a message that changed. */
const conversionOf = reusing((_message: Model.Message, _traits: Traits): { last?: Conversion } => ({}))

interface Conversion {
  readonly read: Model.Message
  readonly ids: ReadonlyArray<string>
  readonly sent: ReadonlyArray<Model.Message>
  /** A tool's file may be refused, and is then left out of the next try. */
  readonly hasFile: boolean
}

/** The conversation as this model can take it. A message that is sent as before is the same object. Throws if it can't. */
export const historyFor = (target: Target, messages: ReadonlyArray<Model.Message>): ReadonlyArray<Model.Message> => {
  const { traits } = target
  const idsIn = callIdsFor(traits)
  const history: Array<Model.Message> = []
  for (const message of messages) {
    const kept = conversionOf(message, traits)
    const read = kept.last?.read ?? readable(message, target)
    if (read === undefined) continue
    const ids = idsIn(read)
    if (!kept.last || kept.last.hasFile || kept.last.ids.some((id, index) => id !== ids[index])) {
      const renamed = withCallIds(read, ids, traits)
      const sent = renamed.role === "tool" ? withFilesPlaced(renamed, target) : [renamed]
      const hasFile =
        read.role === "tool" && read.results.some(({ content }) => content.some(({ type }) => type === "file"))
      kept.last = { read, ids, sent, hasFile }
    }
    for (const sent of kept.last.sent) history.push(sent)
  }
  return inTurns(history, target)
}

/**
 * A call's arguments as an object, which is all that a provider takes back, even if the model wrote something else.
 * A long number goes back as a string: shown rounded, it would be copied so into the next call.
 */
export const argumentsOf = (json: string): object => {
  try {
    const value: unknown = JSON.parse(quoteInexact(json))
    return Predicate.isRecord(value) ? value : {}
  } catch {
    return {}
  }
}

export const textOf = (parts: ReadonlyArray<Model.AssistantPart>): string =>
  parts
    .filter((part) => part.type === "text")
    .map((part) => part.text)
    .join("\n")

/** Half of an emoji, as `slice` leaves one, is stored as it is, but providers refuse it. */
export const wellFormed = <A>(value: A): A => {
  if (typeof value === "string") return value.toWellFormed() as A
  if (Array.isArray(value)) return value.map(wellFormed) as A
  if (!Predicate.isRecord(value) || value instanceof Uint8Array) return value
  const copy: Record<string, unknown> = { ...value }
  for (const name in copy) {
    if (!name.isWellFormed()) return Object.fromEntries(Object.entries(value).map(wellFormed)) as A
    copy[name] = wellFormed(copy[name])
  }
  return copy as A
}
