import { limits, TooLarge } from "./Limits.ts"

export type Body = AsyncIterable<Uint8Array>

/** What is needed of a response, which may have come without `fetch`. */
export interface Received extends Pick<Response, "headers" | "status" | "statusText"> {
  readonly body: Body
}

const statusesWithoutBody = [204, 205, 304]

export const withBody = ({ headers, status, statusText }: Omit<Received, "body">, body: Body): Response =>
  new Response(statusesWithoutBody.includes(status) ? null : ReadableStream.from(body), { headers, status, statusText })

/** The start of an error's body, which with its status says what went wrong. */
export async function* errorStart(body: Body): Body {
  let left = limits.errorBytes
  for await (const chunk of body) {
    yield chunk.subarray(0, left)
    left -= chunk.length
    if (left <= 0) return
  }
}

/** Throws `TooLarge` once the body is past `most` bytes. */
export async function* within(body: Body, most: number): Body {
  let total = 0
  for await (const chunk of body) {
    total += chunk.length
    if (total > most) throw new TooLarge(total, most)
    yield chunk
  }
}

const blankLines = ["\n\n", "\n\r\n", "\r\r"]

/**
 * Regroups a body into runs of whole server-sent events, and throws `TooLarge` if one is past the limit. An unfinished
 * event waits here as bytes: in an SDK's parser it would take many times its size, on the heap.
 */
export async function* wholeEvents(body: Body): AsyncIterable<Buffer> {
  const held: Array<Uint8Array> = []
  let size = 0
  let tail = Buffer.alloc(0)
  for await (const chunk of body) {
    // A blank line may start in the chunk before.
    const bytes = Buffer.concat([tail, chunk])
    const ends = blankLines.map((mark) => {
      const at = bytes.lastIndexOf(mark)
      return at === -1 ? 0 : at + mark.length - tail.length
    })
    const end = Math.max(0, ...ends)
    tail = bytes.subarray(-2)
    size = end > 0 ? chunk.length - end : size + chunk.length
    if (size > limits.messageBytes) throw new TooLarge(size, limits.messageBytes)
    if (end > 0) yield Buffer.concat([...held.splice(0), chunk.subarray(0, end)])
    held.push(chunk.subarray(end))
  }
  yield Buffer.concat(held)
}
