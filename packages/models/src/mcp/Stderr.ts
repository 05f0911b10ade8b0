import { formatBytes, Secrets, Text } from "@effect-swarm/core/internal"
import type { Stream } from "node:stream"
import { limits } from "../Limits.ts"

const minute = 60_000

/** Copies a server's stderr to ours in whole lines, without its secrets, and no faster than a log can take. */
export const forward = (stderr: Stream, label: string, secrets: ReadonlyArray<string>): void => {
  const most = limits.stderrBytesPerMinute
  const write = (lines: Buffer | string) =>
    lines.length > 0 && process.stderr.write(Text.multiline(Secrets.cleaner(secrets)(String(lines))))
  let held: Array<Buffer> = []
  let [since, bytes, isInLine] = [-Infinity, 0, false]

  stderr.on("data", (chunk: Buffer) => {
    if (performance.now() - since > minute) {
      // What is left of a line that was cut may be the end of a secret, which would no longer be recognised.
      isInLine ||= bytes > most
      since = performance.now()
      bytes = 0
    }
    if (bytes > most) return
    bytes += chunk.length
    if (bytes > most) {
      held = []
      return void write(
        `${label} wrote over ${formatBytes(most)} to stderr in a minute. The rest of that minute is left out.\n`
      )
    }
    const start = isInLine ? chunk.indexOf("\n") + 1 : 0
    isInLine &&= start === 0
    if (isInLine) return
    const end = chunk.lastIndexOf("\n") + 1
    if (end > 0) write(Buffer.concat([...held.splice(0), chunk.subarray(start, end)]))
    held.push(chunk.subarray(end))
  })
  stderr.on("end", () => write(Buffer.concat(held)))
}
