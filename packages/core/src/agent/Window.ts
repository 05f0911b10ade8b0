import * as Effect from "effect/Effect"
import { type Message, text, textOf } from "../domain/Message.ts"
import { formatCount } from "../text/Format.ts"
import * as Transcript from "../values/Transcript.ts"
import type { LoopState } from "./LoopState.ts"
import * as Tokens from "./Tokens.ts"

const noticeTokens = 40

/** The default rule: keeps the `pinned` messages and the latest steps that fit, but always the very last, and says what is gone. */
const keepLatest = (messages: ReadonlyArray<Message>, pinned: ReadonlySet<Message>, maxTokens: number) => {
  let room = maxTokens - noticeTokens - Tokens.inMessages([...pinned])
  let from = messages.length
  for (let index = from - 1, message = messages[index]; message; message = messages[--index]) {
    if (!pinned.has(message)) room -= Tokens.inMessage(message)
    if (room < 0 && from < messages.length) break
    if (message.role !== "tool") from = index
  }
  const latest = messages.slice(from)
  const kept = [...pinned].filter((message) => !latest.includes(message))
  const dropped = from - kept.length
  if (dropped === 0) return messages
  const notice = Transcript.said([
    text(`[${formatCount(dropped)} earlier message(s) are left out here, to fit the window.]`)
  ])
  return [...kept, notice, ...latest]
}

/** Puts back the `pinned` messages that an agent's own rule left out, before the steps that it kept. */
const restore = (kept: ReadonlyArray<Message>, pinned: ReadonlySet<Message>): ReadonlyArray<Message> => {
  const textIn = (message: Message) => (message.role === "user" ? textOf(message.content) : undefined)
  const lost = [...pinned].filter((message) => !kept.some((other) => textIn(other) === textIn(message)))
  const at = kept.findIndex(({ role }) => role !== "user")
  return kept.toSpliced(at < 0 ? kept.length : at, 0, ...lost)
}

const shortestCut = 200

/** Cuts the results of the latest step, if it doesn't fit even alone. They keep a quarter of the room in any case. */
const cutLatest = (
  { thread, tools }: LoopState,
  kept: ReadonlyArray<Message>,
  maxTokens: number
): ReadonlyArray<Message> => {
  const [earlier, latest, turn] = [kept.slice(0, -1), kept.at(-1), thread.turns.at(-1)]
  if (latest?.role !== "tool" || !turn) return kept
  const room = Math.max(maxTokens - Tokens.inMessages(earlier), maxTokens / 4)
  let longest = Math.max(...latest.results.map(({ content }) => textOf(content).length))
  let results: ReadonlyArray<Message> = [latest]
  while (Tokens.inMessages(results) > room && longest > shortestCut) {
    longest = Math.max(shortestCut, Math.floor((0.95 * longest * room) / Tokens.inMessages(results)))
    results = thread.history.show(turn, tools, longest).slice(1)
  }
  return results[0] === latest ? kept : [...earlier, ...results]
}

/** As much of the conversation as `maxTokens` has room for, by the agent's rule or the default one. */
export const fit = (loop: LoopState, maxTokens: number): Effect.Effect<ReadonlyArray<Message>, unknown> => {
  const { abort, agent, thread, tools } = loop
  const { window } = agent
  const { messages, tokens } = thread.history.catchUp(tools)
  if (tokens <= maxTokens) return Effect.succeed(messages)
  const { pinned, task } = thread
  if (!window) {
    const kept = keepLatest(messages, new Set(task?.role === "user" ? [task, ...pinned] : pinned), maxTokens)
    return Effect.succeed(cutLatest(loop, kept, maxTokens))
  }
  return Effect.map(
    thread.execution.handle(thread.ownerOf("window"), abort, { maxTokens }, (context) =>
      window.call(agent, [...messages], context)
    ),
    (kept) => restore(Transcript.messagesOf(Transcript.appendMessages([], kept)), pinned)
  )
}
