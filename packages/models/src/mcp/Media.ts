import type { Model } from "@effect-swarm/core"
import * as Predicate from "effect/Predicate"
import { quoteInexact } from "../Numbers.ts"

const base64 = /(data:[\w/+.;=-]{0,200};base64,)?([\w+/-]+)={0,2}/g

/** Shorter base64 inside a sentence may well be a word. */
const unmistakable = 24

/** One spelling for base64 with or without padding, line breaks and the URL alphabet. */
const spelling = (data: string) => data.replace(/[\s=]/g, "").replaceAll("+", "-").replaceAll("/", "_")

/** Makes a function that puts a note in place of each copy of these files in a text, which may be JSON. */
export const mediaRemover = (parts: ReadonlyArray<Model.ContentPart>): ((text: string) => string) => {
  const notes = new Map(
    parts
      .filter((part) => part.type === "file")
      .map(({ data, mediaType }, index) => [
        Buffer.from(data).toString("base64url"),
        `[file ${index + 1}: ${mediaType}]`
      ])
  )
  notes.delete("")

  /** JSON has many ways to escape base64, so its strings are read first. */
  const inJson = (json: string) => {
    let isChanged = false
    const value: unknown = JSON.parse(quoteInexact(json), (_, each: unknown) => {
      const kept = Predicate.isString(each) ? remove(each) : each
      isChanged ||= kept !== each
      return kept
    })
    return isChanged ? JSON.stringify(value) : json
  }

  const inProse = (text: string) =>
    notes.get(spelling(text.replace(/^data:[^,]{0,200};base64,/, ""))) ??
    text.replace(base64, (whole, prefix: string | undefined, data: string) =>
      prefix || data.length >= unmistakable ? (notes.get(spelling(data)) ?? whole) : whole
    )

  const remove = (text: string): string => {
    try {
      return /^\s*["[{]/.test(text) ? inJson(text) : inProse(text)
    } catch {
      return inProse(text)
    }
  }

  return notes.size === 0 ? (text) => text : remove
}
