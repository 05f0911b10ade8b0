import type { Entry } from "../domain/Attempt.ts"
import {
  type AssistantMessage,
  callsOf,
  type ContentPart,
  type Message,
  text,
  type ToolResult,
  type UserMessage
} from "../domain/Message.ts"
import { formatCount } from "../text/Format.ts"
import * as Value from "./Value.ts"

/** A model's reply, with the results that its calls have so far. */
export interface Step {
  readonly role: "step"
  readonly message: AssistantMessage
  readonly results: Map<string, ToolResult>
  /** The answer in it, if a Standard Schema added defaults to that. */
  readonly output?: unknown
}

/** The body of a `model.replied`. */
export type Reply = AssistantMessage & Pick<Step, "output">

/** A conversation in a form that can't part a call from its result. */
export type Turn = UserMessage | Step

export const said = (content: ReadonlyArray<ContentPart>): UserMessage => ({ role: "user", content })

export const stepOf = ({ output, ...message }: Reply): Step => ({ role: "step", message, results: new Map(), output })

const addResult = (turns: ReadonlyArray<Turn>, result: ToolResult) =>
  turns.findLast((turn) => turn.role === "step")?.results.set(result.id, result)

export const appendMessages = (turns: Array<Turn>, messages: ReadonlyArray<Message>): Array<Turn> => {
  for (const message of messages) {
    if (message.role === "tool") message.results.forEach((result) => addResult(turns, result))
    else turns.push(message.role === "user" ? message : stepOf(message))
  }
  return turns
}

export const bodyOf = (entry: Entry): number => (entry.type === "message.delivered" ? entry.message : entry.sequence)

export const appendEntry = (turns: Array<Turn>, entry: Entry, body = "null"): unknown => {
  switch (entry.type) {
    case "agent.inherited":
      return appendMessages(turns, Value.decode(body))
    case "agent.prompted":
      return turns.push(said(Value.decode(body)))
    case "message.delivered":
      return turns.push(said([text(Value.decode(body))]))
    case "model.replied":
      return turns.push(stepOf(Value.decode(body)))
    case "tool.finished":
      return addResult(turns, {
        id: entry.toolCallId,
        name: entry.tool,
        isError: entry.isError,
        content: Value.decode(body)
      })
  }
}

const noResult = [text("This call has no result, because its task ended first. It may or may not have run.")]

/** The messages of some turns, in which each call has exactly one result. */
export const messagesOf = (turns: ReadonlyArray<Turn>, view = (result: ToolResult) => result): Array<Message> =>
  turns.flatMap((turn): ReadonlyArray<Message> => {
    if (turn.role === "user") return [turn]
    const results = callsOf(turn.message).map(({ id, name }) =>
      view(turn.results.get(id) ?? { id, name, isError: true, content: noResult })
    )
    return results.length > 0 ? [turn.message, { role: "tool", results }] : [turn.message]
  })

/** Cuts a result's text to `limit` characters in all, and says so. */
export const cut = (result: ToolResult, limit: number): ToolResult => {
  const length = result.content.reduce((sum, part) => sum + (part.type === "text" ? part.text.length : 0), 0)
  if (length <= limit) return result
  let room = limit
  const kept = result.content.flatMap((part): ReadonlyArray<ContentPart> => {
    if (part.type !== "text") return [part]
    const start = part.text.slice(0, room).replace(/[\ud800-\udbff]$/, "")
    room = Math.max(0, room - part.text.length)
    return start === "" ? [] : [text(start)]
  })
  const notice = `\n[Cut: this is the first ${formatCount(limit)} of ${formatCount(length)} characters.]`
  return { ...result, content: [...kept, text(notice)] }
}
