import { deserializeMessage, type JSONRPCMessage, type ReadBuffer } from "@modelcontextprotocol/client"
import { dig } from "../Faults.ts"
import { limits, TooLarge } from "../Limits.ts"
import { quoteInexact } from "../Numbers.ts"
import { unreadableReplyTo } from "./UnreadableReply.ts"

/** How much is kept of each end of a line that is too long. */
const edge = 256

/** Servers write an answer's id before its result, or after it. */
const idOf = (start: string, end: string) => {
  const bare = (text: string) => text.replace(/\s/g, "").replace(/"jsonrpc":"2\.0",|,"jsonrpc":"2\.0"/, "")
  const [opening, first] = /^\{(?:"id":(\d+),)?"(?:result|error)":/.exec(bare(start)) ?? []
  return opening && (first ?? /,"id":(\d+)\}$/.exec(bare(end))?.[1])
}

const messageOf = (line: string) => {
  const message = deserializeMessage(line)
  const exact = dig(message, "result", "structuredContent") === undefined ? line : quoteInexact(line)
  return exact === line ? message : deserializeMessage(exact)
}

/**
 * Splits a server's output into messages. A line that is too long is skipped, and fails only the call that it answers.
 * If that can't be told, `append` throws, at which the SDK stops the server.
 */
export const messageReader = (onFlood: (flood: TooLarge) => void): Pick<ReadBuffer, keyof ReadBuffer> => {
  const ready: Array<string | JSONRPCMessage> = []
  let pieces: Array<Buffer> = []
  let size = 0
  let isFlooded = false

  const flood = (): never => {
    const error = new TooLarge(size, limits.messageBytes)
    isFlooded = true
    onFlood(error)
    throw error
  }

  const add = (piece: Buffer) => {
    pieces.push(piece)
    size += piece.length
    if (size > limits.skippedBytes) flood()
    if (size <= limits.messageBytes) return
    const kept = Buffer.concat(pieces)
    pieces = [Buffer.concat([kept.subarray(0, edge), kept.subarray(-edge)])]
  }

  const endLine = () => {
    const line = Buffer.concat(pieces)
    if (size <= limits.messageBytes) ready.push(line.toString())
    else {
      const id = idOf(line.toString("utf8", 0, edge), line.toString("utf8", edge)) ?? flood()
      ready.push(unreadableReplyTo(Number(id), new TooLarge(size, limits.messageBytes)))
    }
    pieces = []
    size = 0
  }

  return {
    append: (chunk: Buffer) => {
      if (isFlooded) return
      let from = 0
      for (let end = chunk.indexOf("\n"); end !== -1; end = chunk.indexOf("\n", from)) {
        add(chunk.subarray(from, end))
        endLine()
        from = end + 1
      }
      add(chunk.subarray(from))
    },
    readMessage: () => {
      const next = ready.shift() ?? null
      return typeof next === "string" ? messageOf(next) : next
    },
    clear: () => (pieces = [])
  }
}
