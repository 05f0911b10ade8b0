import { oneLine } from "./Escape.ts"

export const formatCount = (count: number): string => count.toLocaleString("en-US")

const KiB = 1024
const MiB = 1024 * KiB

export const formatBytes = (bytes: number): string =>
  bytes % MiB === 0 ? `${bytes / MiB} MiB` : bytes === 64 * KiB ? "64 KiB" : `${formatCount(bytes)} bytes`

/** Shows an id or a name in a message: escaped, and cut if it is long. */
export const quote = (text: string): string =>
  oneLine(JSON.stringify(text.length > 120 ? `${text.slice(0, 120)}…` : text))
