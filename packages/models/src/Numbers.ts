// The SDKs read JSON with `JSON.parse`, which rounds a long number without a word.
import { Json } from "@effect-swarm/core/internal"

/** Replaces the numbers in lines of JSON, and leaves their strings alone. */
export const mapNumbers = (json: string, replace: (literal: string) => string): string => {
  let [result, copied, inString] = ["", 0, false]
  for (const { 0: token, index } of json.matchAll(/\\.|["\n]|-?\d[\d.eE+-]*/g)) {
    if (token === '"' || token === "\n") inString = token === '"' && !inString
    else if (!inString && !token.startsWith("\\")) {
      const replacement = replace(token)
      if (replacement === token) continue
      result += json.slice(copied, index) + replacement
      copied = index + token.length
    }
  }
  return result + json.slice(copied)
}

export const isInexact = (literal: string): boolean => Json.inexactIn(literal) !== undefined

/** Turns each number that would be rounded into a string of its digits. */
export const quoteInexact = (json: string): string =>
  Json.mayBeInexact.test(json) ? mapNumbers(json, (literal) => (isInexact(literal) ? `"${literal}"` : literal)) : json
