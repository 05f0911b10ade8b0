import type { AssistantPart, FilePart, Message } from "../domain/Message.ts"
import { memoize } from "../values/Memoize.ts"
import { commonHan } from "./CommonHan.ts"
import * as PdfPages from "./PdfPages.ts"

/** Where each range of UTF-16 units beyond ASCII starts, and the tokens for one. A rare script takes one a byte. */
const scripts: ReadonlyArray<readonly [from: number, tokens: number]> = [
  [0x0080, 2],
  [0x00a0, 1.5], // Latin with accents
  [0x0250, 2],
  [0x0370, 0.55], // Greek
  [0x0400, 1.5], // Cyrillic beyond Russian
  [0x0410, 1], // Russian capitals
  [0x0430, 0.52], // Russian
  [0x044a, 1.5], // The hard sign, which is common only in Bulgarian
  [0x044b, 0.52],
  [0x0450, 1.5],
  [0x0530, 0.55], // Armenian
  [0x0590, 2],
  [0x05d0, 0.6], // Hebrew
  [0x0600, 0.5], // Arabic
  [0x064b, 1], // Its vowel marks, and the letters of other languages
  [0x0700, 2],
  [0x0800, 3],
  [0x0900, 0.53], // Devanagari
  [0x0980, 0.6], // Bengali
  [0x0a00, 0.8], // Gurmukhi
  [0x0a80, 0.6], // Gujarati
  [0x0b00, 1.5], // Odia
  [0x0b80, 0.6], // Tamil, Telugu, Kannada, Malayalam
  [0x0d80, 0.8], // Sinhala
  [0x0e00, 0.56], // Thai
  [0x0e80, 3],
  [0x1000, 0.8], // Burmese
  [0x10a0, 0.55], // Georgian
  [0x1100, 3],
  [0x1780, 0.8], // Khmer
  [0x1800, 3],
  [0x1ea0, 0.3], // Vietnamese
  [0x1f00, 3],
  [0x2000, 1], // Dashes and quotes
  [0x2030, 2], // Symbols
  [0x2500, 1.3], // Box drawing
  [0x2580, 2],
  [0x27c0, 3],
  [0x3000, 1], // Chinese and Japanese punctuation, kana
  [0x3100, 3],
  [0x4e00, 2.3], // Han, but for the common ones
  [0xa000, 3],
  [0xac00, 1.1], // Hangul
  [0xd7b0, 3],
  [0xd800, 2], // Half of a character beyond the first plane
  [0xd83c, 1], // The first half of an emoji
  [0xd83f, 2],
  [0xe000, 3],
  [0xfe00, 1], // Variation selectors
  [0xfe10, 3],
  [0xff00, 1], // Full-width punctuation
  [0xff20, 2],
  [0xfffd, 1] // What stands for a byte that is no text
]

const perUnit = new Float32Array(0x10000)
for (const [from, tokens] of scripts) perUnit.fill(tokens, from)
for (const character of commonHan.replaceAll("\n", "")) perUnit[character.charCodeAt(0)] = 1.05

/** Each letter, then those that often follow it in English and in code. Any other pair tends to split a word. */
const usualPairs =
  "abcdgilmnprstuy baeilouy caehiklortu daeiosu eacdeflmnpqrstvwx faefioru gehir haeiot iabcdefglmnoprstv js ke " +
  "ladefilostuy mabeimop nacdegilostuy obcdfklmnoprstuvw paeiloprstuy qu raceikmnorstuy sacehiopstu taehioprstuy " +
  "ubceilmnprst vaei waehio xpt yop"

const pairOf = (first: number, second: number) => (first & 31) * 32 + (second & 31)

const isUsual = new Uint8Array(32 * 32)
for (const row of usualPairs.split(" "))
  for (let at = 1; at < row.length; at++) isUsual[pairOf(row.charCodeAt(0), row.charCodeAt(at))] = 1

type Kind = "lower" | "upper" | "digit" | "space" | "break" | "control" | "mark" | "russian" | "other"

const kindOf = (unit: number): Kind => {
  if (unit > 127) return unit >= 0x430 && unit < 0x450 ? "russian" : "other"
  if (unit >= 97 && unit <= 122) return "lower"
  if (unit === 32) return "space"
  if (unit >= 65 && unit <= 90) return "upper"
  if (unit >= 48 && unit <= 57) return "digit"
  if (unit === 9 || unit === 10 || unit === 13) return "break"
  return unit < 32 || unit === 127 ? "control" : "mark"
}

const longestWord = 16

const startOfWord = (after: Kind) => (after === "other" ? 0 : after === "mark" ? 0.45 : 1.05)

const restOfWord = (unit: number, previous: number, run: number) => {
  if (unit === previous && run > 1) return 0.25
  if (isUsual[pairOf(previous, unit)] === 0) return 0.85
  if (unit <= 90) return 0.53
  return run < 4 ? 0.085 : run < longestWord ? 0 : 0.45
}

/** The marks that lines are drawn with, of which one token holds dozens. */
const rules = new Set(Array.from("-=_*#./", (mark) => mark.charCodeAt(0)))

const restOfMarks = (unit: number, previous: number, run: number) => {
  if (unit === previous) return rules.has(unit) ? 0.05 : 0.5
  return run < 3 ? 0.5 : 0.9
}

/** The tokens that a unit adds, where `run` of its kind come straight before it. */
const inUnit = (unit: number, kind: Kind, previous: number, after: Kind, run: number): number => {
  switch (kind) {
    case "lower":
    case "upper":
      return run > 0 || after === "upper" ? restOfWord(unit, previous, run) : startOfWord(after)
    case "space":
      // One space joins the word that follows.
      return run === 0 ? 0 : run === 1 ? 0.5 : 0.06
    case "mark":
      return run === 0 ? 1.2 : restOfMarks(unit, previous, run)
    case "digit":
      // Digits go in threes, and take no space with them.
      return (run % 3 === 0 ? 1.3 : 0) + (after === "space" ? 1 : 0)
    case "break":
      return run === 0 ? 1 : 0.3
    case "control":
      return 1.1
    default:
      // A long Russian word takes hardly more tokens than a short one.
      return kind === "russian" && run >= 4 && run < longestWord ? 0.07 : (perUnit[unit] ?? 3)
  }
}

/**
 * For ordinary text, between one and two times the count of `o200k_base`, to which the weights here are fitted. Prose
 * and code come to about 1.4 times, as Claude's tokenizer counts more.
 */
export const inText = (value: string): number => {
  let tokens = 0
  let previous = 0
  let after: Kind = "break"
  let run = -1
  for (let at = 0; at < value.length; at++) {
    const unit = value.charCodeAt(at)
    const kind = kindOf(unit)
    run = kind === after ? run + 1 : 0
    tokens += inUnit(unit, kind, previous, after, run)
    previous = unit
    after = kind
  }
  return Math.ceil(tokens)
}

/** What files count for. */
interface Rates {
  readonly imageTokens: number
  readonly pageTokens: number
  /** The size of a page, in a PDF whose pages can't be counted. */
  readonly pageBytes: number
  /** The audio or video in a token. Gemini bills up to 32 tokens for a second of audio, and 300 for one of video. */
  readonly mediaBytes: number
}

/** Audio at 64 kbit/s, and video at 600. */
const low: Rates = { imageTokens: 1600, pageTokens: 500, pageBytes: 50_000, mediaBytes: 250 }

/** Claude's largest image, and its page: 3,000 for dense text, and 1,600 for the picture. Audio at 16 kbit/s, video at 150. */
const high: Rates = { imageTokens: 4784, pageTokens: 4600, pageBytes: 800, mediaBytes: 60 }

const perPart = 4
const perCall = 16
/** No provider takes a longer PDF. */
const maxPages = 1000
/** A signature that would hold more thought than this holds something else, such as an image. */
const maxSigned = 32_768

/** Encrypted text is billed as the text within: four characters of base64 are three bytes, or about a token. */
const inEncrypted = (length: number) => Math.ceil(length / 4)

const inMetadata = memoize((part: AssistantPart) =>
  part.type === "provider" || part.type === "file" ? 0 : inEncrypted(JSON.stringify(part.metadata)?.length ?? 0)
)

/** A provider's search results come encrypted. */
const inProviderData = (data: unknown) => {
  let encrypted = 0
  const rest: string | undefined = JSON.stringify(data, (_, value: unknown) => {
    if (typeof value !== "string" || value.length < 200 || /[^\w+/=-]/.test(value)) return value
    encrypted += value.length
    return ""
  })
  return inText(rest ?? "") + inEncrypted(encrypted)
}

const inWritten = memoize((part: AssistantPart): number => {
  switch (part.type) {
    case "text":
      return inText(part.text)
    case "reasoning":
      // The text may be a summary of what the metadata holds in full.
      return Math.max(inText(part.text), inMetadata(part))
    case "tool-call":
      return perCall + inText(part.name) + inText(part.arguments)
    case "provider":
      return inProviderData(part.data)
    case "file":
      return inText(part.filename ?? "") + inText(new TextDecoder().decode(part.data))
  }
})

const pdfOf = memoize((data: Uint8Array) => ({ pages: PdfPages.count(data) }))

const inFile = (part: FilePart, rates: Rates): number => {
  const { data, mediaType } = part
  // These are sent as text, an SVG image too.
  if (/^text\/|[/+](json|xml|yaml)(;|$)/.test(mediaType)) return inWritten(part)
  if (/^image\//i.test(mediaType)) return rates.imageTokens
  if (/^(audio|video)\//i.test(mediaType)) return Math.ceil(data.length / rates.mediaBytes)
  if (!/^application\/pdf/i.test(mediaType)) return Math.ceil(data.length / 24)
  return rates.pageTokens * (pdfOf(data).pages ?? Math.min(maxPages, Math.ceil(data.length / rates.pageBytes)))
}

const partsIn = (message: Message): ReadonlyArray<AssistantPart> =>
  message.role === "tool" ? message.results.flatMap((result) => result.content) : message.content

const atRates = (message: Message, rates: Rates) =>
  partsIn(message).reduce(
    (sum, part) => sum + perPart + (part.type === "file" ? inFile(part, rates) : inWritten(part)),
    0
  )

/**
 * Gemini's thoughts go back in the signature of a call or a text. OpenRouter repeats a reply's reasoning on its calls,
 * so a signature counts once, and only for what it adds.
 */
const inSignatures = (message: Message) => {
  if (message.role !== "assistant") return 0
  let reasoning = 0
  let signed = 0
  for (const part of message.content)
    if (part.type === "reasoning") reasoning += inWritten(part)
    else signed = Math.max(signed, inMetadata(part))
  return Math.max(0, Math.min(signed, maxSigned) - reasoning)
}

/** `high` is with pages at Claude's rate. */
const estimatesOf = memoize((message: Message) => ({
  low: atRates(message, low),
  high: inSignatures(message) + atRates(message, high),
  hasFiles: partsIn(message).some(({ type }) => type === "file")
}))

/** An estimate for fitting a window. It is low for files: a provider corrects too low a figure, but not too high a one. */
export const inMessage = (message: Message): number => estimatesOf(message).low

export const inMessages = (messages: ReadonlyArray<Message>): number =>
  messages.reduce((sum, message) => sum + inMessage(message), 0)

/** An estimate for reserving a budget, which is high for files. `pageTokens` is for a model that bills less for a PDF's page than Claude. */
export const toReserve = (messages: ReadonlyArray<Message>, pageTokens: number = high.pageTokens): number =>
  messages.reduce((sum, message) => {
    const estimates = estimatesOf(message)
    return (
      sum + (estimates.hasFiles ? inSignatures(message) + atRates(message, { ...high, pageTokens }) : estimates.high)
    )
  }, 0)
