import { formatCount } from "../domain/Limits.ts"
import { type Message, text, textOf } from "../domain/Message.ts"
import * as Tokens from "./Tokens.ts"
import { said } from "./Transcript.ts"

const noticeTokens = 40

/** The default rule: keeps the `pinned` messages and the latest steps that fit, but always the very last, and says what is gone. */
export const keepLatest = (messages: ReadonlyArray<Message>, pinned: ReadonlySet<Message>, maxTokens: number) => {
  let room = maxTokens - noticeTokens - Tokens.inMessages([...pinned])
  let from = messages.length
  for (const [index, message] of [...messages.entries()].toReversed()) {
    if (!pinned.has(message)) room -= Tokens.inMessages([message])
    if (room < 0 && from < messages.length) break
    if (message.role !== "tool") from = index
  }
  const kept = messages.slice(0, from).filter((message) => pinned.has(message))
  const dropped = from - kept.length
  if (dropped === 0) return messages
  const notice = said([text(`[${formatCount(dropped)} earlier message(s) are left out here, to fit the window.]`)])
  return [...kept, notice, ...messages.slice(from)]
}

/** Puts back the `pinned` messages that an agent's own rule left out, before the steps that it kept. */
export const restore = (kept: ReadonlyArray<Message>, pinned: ReadonlySet<Message>): ReadonlyArray<Message> => {
  const textIn = (message: Message) => (message.role === "user" ? textOf(message.content) : undefined)
  const lost = [...pinned].filter((message) => !kept.some((other) => textIn(other) === textIn(message)))
  const at = kept.findIndex(({ role }) => role !== "user")
  return kept.toSpliced(at < 0 ? kept.length : at, 0, ...lost)
}
