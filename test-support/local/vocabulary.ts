import { readFileSync } from "node:fs"
import { createRequire } from "node:module"

/** GGUF's numbers for the kinds of token. */
const kinds = { normal: 1, unknown: 2, control: 3, userDefined: 4, byte: 6 }

export interface Token {
  readonly text: string
  /** As the file holds it. */
  readonly spelling: string
  readonly kind: number
}

export const endOfTurn = "<|im_end|>"

/** The ASCII tokens among the first of `o200k_base`. In that order, they merge much as they do there. */
const commonPieces = (most: number) =>
  readFileSync(createRequire(import.meta.url).resolve("gpt-tokenizer/data/o200k_base.tiktoken"), "latin1")
    .split("\n", most)
    .map((line) => atob(line.replace(/ .*/, "")))
    .filter((piece) => /^[\n -~]+$/.test(piece))

const verbatim = (kind: number) => (text: string) => ({ text, spelling: text, kind })

/** The unknown token, the start and the end come first. Each of `phrases` is one token. */
export const vocabulary = (phrases: ReadonlyArray<string>, bytesOnly: boolean): ReadonlyArray<Token> => {
  const own = new Set(phrases)
  const bytes = Array.from({ length: 256 }, (_, byte) => ({
    text: String.fromCharCode(byte),
    spelling: `<0x${byte.toString(16).toUpperCase().padStart(2, "0")}>`,
    kind: kinds.byte
  }))
  const pieces = (bytesOnly ? [" "] : commonPieces(16_000))
    .filter((text) => !own.has(text))
    .map((text) => ({ text, spelling: text.replaceAll(" ", "▁"), kind: kinds.normal }))
  return [
    verbatim(kinds.unknown)("<unk>"),
    ...["<s>", endOfTurn, "<|im_start|>"].map(verbatim(kinds.control)),
    ...bytes,
    ...[...own].map(verbatim(kinds.userDefined)),
    ...pieces
  ]
}
