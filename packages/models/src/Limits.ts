import { formatBytes, formatCount } from "@effect-swarm/core/internal"

const KiB = 1024
const MiB = 1024 * KiB

/** What a provider or an MCP server may send. */
export const limits = {
  /** A body, an event or a line. It has room for the largest value that the engine takes, in base64. */
  messageBytes: 32 * MiB,
  /** The text, reasoning, arguments and files of a stream, which is the most that the engine stores. */
  outputBytes: 16 * MiB,
  /** The part of an error's body that is read. */
  errorBytes: 64 * KiB,
  /** What a server says of its models. */
  listBytes: 4 * MiB,
  /** A stream wraps each token in an event, so its limits grow with the tokens that were asked for. */
  streamBytes: (maxOutputTokens: number) => 32 * MiB + 512 * maxOutputTokens,
  /** Text, reasoning and arguments. A token has about four bytes. */
  writtenBytes: (maxOutputTokens: number) => MiB + 64 * maxOutputTokens,
  streamParts: (maxOutputTokens: number) => 100_000 + 10 * maxOutputTokens,
  /** How many times `silenceTimeout` a stream may go on with pings alone. */
  silences: 12,
  /** How far a line past `messageBytes` is followed, to learn which call it answers. */
  skippedBytes: 512 * MiB,
  tools: 10_000,
  toolPages: 1000,
  stderrBytesPerMinute: MiB
} as const

/** Something that was received is past its limit. */
export class TooLarge extends Error {
  constructor(bytes: number, limit: number) {
    super(`at least ${formatCount(bytes)} bytes, and the limit is ${formatBytes(limit)}`)
  }
}
