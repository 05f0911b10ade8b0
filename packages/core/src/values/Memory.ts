import { formatCount } from "../text/Format.ts"
import { process } from "../text/Process.ts"

const MiB = 1024 * 1024

const heapSize = (): number => process?.getBuiltinModule?.("node:v8").getHeapStatistics().heap_size_limit ?? 4096 * MiB

let heap: number | undefined

/** What is read whole is held twice, as text and decoded. Several agents are at work at once. */
const shares = { read: [3, "a third"], conversation: [8, "an eighth"] } as const

/**
 * Why this much stored text may not be held at once, if it may not. The limit follows the heap, so a large machine is
 * refused nothing that it could do, and a small one fails one task or call instead of aborting.
 */
export const excess = (use: keyof typeof shares, length: number): string | undefined => {
  if (length < MiB) return undefined
  const [divisor, share] = shares[use]
  const limit = (heap ??= heapSize()) / divisor
  if (length <= limit) return undefined
  const [size, most] = [Math.ceil(length / MiB), Math.floor(limit / MiB)].map(formatCount)
  return `${size} MiB, and the limit is ${most} MiB, ${share} of this process's heap`
}

const [backslash, quote, comma, bracket, brace] = Array.from('\\",[{', (sign) => sign.charCodeAt(0))

/** The length of plain text that takes as much memory as this JSON does, once it is held and decoded. */
const weightOf = (json: string) => {
  let weight = /[\u0100-\uffff]/.test(json) ? 2 * json.length : json.length
  for (let index = 0, isText = false; index < json.length; index++) {
    const code = json.charCodeAt(index)
    if (code === backslash) index++
    else if (code === quote) isText = !isText
    else if (!isText) weight += code === comma ? 4 : code === bracket || code === brace ? 24 : 0
  }
  return weight
}

/** No JSON weighs more than this many times its length. */
const heaviest = 13

/** Gives a function that adds up what is read whole, and says once that is too much. Little is never weighed. */
export const meter = (): ((json: string) => string | undefined) => {
  const unweighed: Array<string> = []
  let [length, weight] = [0, 0]
  return (json) => {
    unweighed.push(json)
    length += json.length
    if (!excess("read", heaviest * length)) return undefined
    for (const text of unweighed.splice(0)) weight += weightOf(text)
    return excess("read", weight)
  }
}

/** The length of these events' bodies together, the short ones aside. */
export const lengthOf = (events: ReadonlyArray<{ readonly bodyLength?: number | undefined }>): number =>
  events.reduce((sum, { bodyLength = 0 }) => sum + bodyLength, 0)
