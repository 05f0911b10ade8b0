import * as Json from "./Json.ts"
import type { Path } from "./UnknownFields.ts"

const isContainer = (value: unknown): value is object => typeof value === "object" && value !== null

const holdsInexact = (json: string) => {
  try {
    Json.parse(json)
    return false
  } catch (error) {
    return error instanceof Json.InexactNumber
  }
}

/** Where a Schema turned a string, of digits or of JSON, into a number that lost some of them. */
export const roundedIn = (given: unknown, kept: unknown): Path | undefined => {
  if (typeof given === "string") {
    const isNumber = typeof kept === "number" && kept === Number(given)
    const isParsed = isContainer(kept) && /^\s*[[{]/.test(given)
    return (isNumber || isParsed) && holdsInexact(given) ? [] : undefined
  }
  if (given === kept || !isContainer(given) || !isContainer(kept)) return undefined
  for (const [step, item] of Object.entries(given)) {
    const path = roundedIn(item, Reflect.get(kept, step))
    if (path) return [step, ...path]
  }
  return undefined
}
