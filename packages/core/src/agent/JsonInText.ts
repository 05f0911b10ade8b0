// Finds the JSON in what a model wrote. Where that takes a guess, it gives what to tell the model instead.
import * as Either from "effect/Either"
import * as Json from "../values/Json.ts"

const parse = (json: string) => Json.read(json, "Your answer is not JSON")

const pythonWords: Record<string, string> = { True: "true", False: "false", None: "null" }

/** A string in any quotes, a bare key, one of Python's words, or a last comma. An open string takes the rest, in one pass. */
const slips =
  /"((?:[^"\\]|\\.)*)"?|'((?:[^'\\]|\\.)*)'?|“([^“”]*)”|\b(\w+)(?=\s*:)|\b(?:True|False|None)\b|,(?=\s*[}\]])/gs

const quoted = (inside: string) =>
  `"${inside.replace(/\\.|["\n\r\t]/gs, (each) => (each === "\\'" ? "'" : each.length > 1 ? each : JSON.stringify(each).slice(1, -1)))}"`

/** The pattern needs stack for each character of a string. */
const longestMended = 100_000

/** Mends only slips that have one reading. Libraries for this also guess: they drop backslashes, and quote placeholders. */
const mended = (json: string) =>
  json.replace(slips, (slip, double?: string, single?: string, curly?: string, key?: string) => {
    const inside = double ?? single ?? curly ?? key
    return inside === undefined ? (pythonWords[slip] ?? "") : quoted(inside)
  })

const parseMended = (json: string) =>
  Either.orElse(parse(json), (problem) => (json.length > longestMended ? Either.left(problem) : parse(mended(json))))

/** The outermost stretches in brackets. One that is never closed runs to the end, and so does a stray `}`. */
function* bracketed(text: string): Iterable<readonly [from: number, to: number]> {
  let [from, depth, inString] = [0, 0, false]
  for (const { 0: token, index } of text.matchAll(/\\.|["[\]{}]/g)) {
    if (token === '"') inString = depth > 0 && !inString
    else if (inString || token.length > 1) continue
    else if (token === "{" || token === "[") from = depth++ === 0 ? index : from
    else if (depth > 0 && --depth === 0) yield [from, index + 1]
    else if (depth === 0 && token === "}") yield [index, text.length]
  }
  if (depth > 0) yield [from, text.length]
}

/** An object with fields counts anywhere. A list must be set apart from the prose, in which `[1]` is a footnote. */
const isData = (text: string, from: number, to: number) =>
  /^(\}|\[?\s*\{\s*(["'“]|\w+\s*:))/.test(text.slice(from, from + 200)) ||
  (/(^|[\n:`>]|json)[ \t]*$/i.test(text.slice(Math.max(0, from - 40), from)) &&
    /^[ \t.]*($|[\r\n`<])/.test(text.slice(to, to + 40)))

const thoughtTags = /<(\/?)(?:think|thinking|thought|reasoning|scratchpad)>/g

const afterThoughts = (text: string) => {
  const last = [...text.matchAll(thoughtTags)].at(-1)
  if (last === undefined) return text
  return last[1] === "/" ? text.slice(last.index + last[0].length) : ""
}

const fenced = (text: string) => {
  const [from, to] = [text.indexOf("```"), text.lastIndexOf("```")]
  return from < to ? text.slice(from + 3, to).replace(/^json/i, "") : text
}

const amidProse = (text: string): Either.Either<unknown, string> => {
  const found = new Set<string>()
  for (const [from, to] of bracketed(text)) {
    if (isData(text, from, to) && found.add(text.slice(from, to)).size > 1)
      return Either.left("Your answer holds more than one piece of JSON. Give only the final one.")
  }
  const [only] = found
  return only === undefined ? parse(fenced(text)) : parseMended(only)
}

const isOneFence = (text: string) => text.startsWith("```") && text.endsWith("```")

export const jsonIn = (answer: string): Either.Either<unknown, string> =>
  Either.orElse(parse(isOneFence(answer.trim()) ? fenced(answer) : answer), () => amidProse(afterThoughts(answer)))
