import type { AssistantPart, Message } from "../domain/Message.ts"
import { byteLength } from "../domain/Value.ts"
import { memoize } from "./Codec.ts"

/** Real text takes about four bytes a token, so this errs on the high side. */
export const inText = (value: string): number => Math.ceil(byteLength(value) / 3)

const perImage = 1600
const perPart = 4

const inPart = memoize((part: AssistantPart): number => {
  if (part.type === "text" || part.type === "reasoning") return inText(part.text)
  if (part.type !== "file") return inText(JSON.stringify(part))
  if (part.mediaType.startsWith("image/")) return perImage
  return Math.ceil(part.data.length / 3 / (part.mediaType.startsWith("text/") ? 1 : 8))
})

const partsIn = (message: Message): ReadonlyArray<AssistantPart> =>
  message.role === "tool" ? message.results.flatMap((result) => result.content) : message.content

/** An estimate for fitting a window. */
export const inMessages = (messages: ReadonlyArray<Message>): number =>
  messages.flatMap(partsIn).reduce((sum, part) => sum + perPart + inPart(part), 0)

/** An estimate for reserving a budget. */
export const toReserve = (messages: ReadonlyArray<Message>, _pageTokens?: number): number => inMessages(messages)
