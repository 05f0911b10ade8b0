import { Unzlib } from "fflate"

/** What is left of the work that one file may cause. */
interface Allowance {
  packed: number
  unpacked: number
  streams: number
}

const MiB = 1024 * 1024
const maxObjects = 500_000
const maxPages = 100_000
/** Inflates to at most 8 MiB, which is how far a bomb gets beyond the allowance. */
const piece = 8192

/** One character for each byte, so that a place in the text is a place in the file. */
const latin1 = new TextDecoder("latin1")

class Unreadable extends Error {}

const need = <A>(value: A | undefined): A => {
  if (value === undefined) throw new Unreadable()
  return value
}

const numberAt = (pattern: RegExp, text: string) => {
  const digits = pattern.exec(text)?.[1]
  return digits === undefined ? undefined : Number(digits)
}

const inflate = (data: Uint8Array, left: Allowance): string => {
  left.packed -= data.length
  if (left.packed < 0 || --left.streams < 0) throw new Unreadable()
  let text = ""
  const stream = new Unzlib((bytes) => {
    left.unpacked -= bytes.length
    if (left.unpacked < 0) throw new Unreadable()
    text += latin1.decode(bytes)
  })
  for (let at = 0; at < data.length; at += piece) stream.push(data.subarray(at, at + piece), at + piece >= data.length)
  return text
}

/** An object stream opens with pairs of an object's number and its offset from `/First`. */
function* objectsInStream(dictionary: string, text: string): Generator<readonly [number, string]> {
  const first = need(numberAt(/\/First\s+(\d+)/, dictionary))
  let last: { readonly id: number; readonly start: number } | undefined
  for (const [, id, offset] of text.slice(0, first).matchAll(/\b(\d{1,10})\s+(\d{1,10})/g)) {
    const start = first + Number(offset)
    if (last && start < last.start) throw new Unreadable()
    if (last) yield [last.id, text.slice(last.start, start)]
    last = { id: Number(id), start }
  }
  yield [need(last).id, text.slice(need(last).start)]
}

/** A stream's data may hold the word that ends it, as an attached PDF does, so a `/Length` that fits goes first. */
const endOfStream = (dictionary: string, text: string, start: number) => {
  const stated = start + (numberAt(/\/Length\s+(\d+)/, dictionary) ?? 0)
  const end = text.indexOf("endstream", text.slice(stated, stated + 12).includes("endstream") ? stated : start)
  if (end < 0) throw new Unreadable()
  return end
}

/** Each object's number and text, in the file's order. The cross-reference table is often wrong, so it isn't used. */
function* objectsIn(data: Uint8Array, text: string): Generator<readonly [number, string]> {
  const left: Allowance = { packed: 4 * MiB, unpacked: 32 * MiB, streams: 4000 }
  const opening = /\b(\d{1,10})\s{1,8}\d{1,5}\s{1,8}obj/g
  const closing = /endobj|\bstream(?:\r\n|\r|\n)/g
  for (let head = opening.exec(text); head; head = opening.exec(text)) {
    closing.lastIndex = opening.lastIndex
    const tail = closing.exec(text)
    if (!tail) return
    const body = text.slice(opening.lastIndex, tail.index)
    yield [Number(head[1]), body]
    const start = closing.lastIndex
    const end = tail[0] === "endobj" ? start : endOfStream(body, text, start)
    opening.lastIndex = end
    if (end === start || !/\/Type\s*\/ObjStm/.test(body)) continue
    const isPacked = body.includes("/Filter")
    yield* objectsInStream(body, isPacked ? inflate(data.subarray(start, end), left) : text.slice(start, end))
  }
}

/** The list of a node's children, which may be an object of its own. A page has none. */
const kidsOf = (body: string) =>
  body.trimStart().startsWith("[") ? body : /\/Kids\s*(\[[^\]]*|\d+\s+\d+\s+R)/.exec(body)?.[1]

const leavesUnder = (root: number, objects: ReadonlyMap<number, string>) => {
  const queue = [root]
  const branches = new Set<number>()
  const leaves = new Set<number>()
  for (const id of queue) {
    if (branches.has(id)) throw new Unreadable()
    const kids = leaves.has(id) ? undefined : kidsOf(need(objects.get(id)))
    if (kids === undefined) leaves.add(id)
    else branches.add(id)
    for (const [, kid] of kids?.matchAll(/\b(\d{1,10})\s+\d{1,5}\s+R/g) ?? [])
      if (queue.push(Number(kid)) > maxPages) throw new Unreadable()
  }
  if (branches.size === 0 || leaves.size === 0) throw new Unreadable()
  return queue.length - branches.size
}

const read = (data: Uint8Array) => {
  const text = latin1.decode(data)
  const objects = new Map<number, string>()
  let seen = 0
  // An update is appended to the file, so the last object of a number holds, as does the last trailer.
  for (const [id, body] of objectsIn(data, text)) {
    if (++seen > maxObjects) throw new Unreadable()
    objects.set(id, body)
  }
  let root: number | undefined
  for (const [, id] of text.matchAll(/\/Root\s+(\d+)/g)) root = Number(id)
  const catalog = need(objects.get(need(root)))
  return leavesUnder(need(numberAt(/\/Pages\s+(\d+)/, catalog)), objects)
}

/**
 * The pages in a PDF's page tree, whatever its `/Count` says. Nothing, if the tree is encrypted or broken, or would
 * take too much work to read.
 */
export const count = (data: Uint8Array): number | undefined => {
  try {
    return read(data)
  } catch {
    return undefined
  }
}
