import * as Either from "effect/Either"
import * as Schema from "effect/Schema"

/** JSON holds a number whose digits would change on the way in. */
export class InexactNumber extends Schema.TaggedError<InexactNumber>()("InexactNumber", { literal: Schema.String }) {
  override get message() {
    const shown = this.literal.length > 60 ? `${this.literal.slice(0, 60)}…` : this.literal
    return `The number ${shown} cannot be kept exactly. Write it as a string, in double quotes, or with fewer digits.`
  }
}

/** Up to 15 digits always survive, unless an exponent takes them out of range. */
export const mayBeInexact = /[\d.]{16}|e[+-]?\d{3}/i

const significantDigits = (literal: string) => /[1-9](?:\d*[1-9])?/.exec(literal.replace(/\.|e.*/gi, ""))?.[0] ?? ""

const isExact = (literal: string) => {
  const number = Number(literal)
  const digits = significantDigits(literal)
  if (digits !== significantDigits(String(number))) return false
  // Past 2^53 a whole number may have been rounded before it got here, as by a provider's client.
  return Math.abs(number) <= Number.MAX_SAFE_INTEGER || (/e/i.test(literal) && digits.length <= 15)
}

/** The first number in JSON text that would be rounded. */
export const inexactIn = (text: string): string | undefined => {
  if (!mayBeInexact.test(text)) return undefined
  for (const [token] of text.replace(/\\./g, "").matchAll(/"[^"]*"|-?\d[\d.eE+-]*/g)) {
    if (!token.startsWith('"') && !isExact(token)) return token
  }
  return undefined
}

/** The one reader of JSON that a model or a person wrote. It throws `SyntaxError`, or `InexactNumber` instead of rounding. */
export const parse = (text: string): unknown => {
  const value: unknown = JSON.parse(text)
  const literal = inexactIn(text)
  if (literal !== undefined) throw new InexactNumber({ literal })
  return value
}

/** The value, or what to tell whoever wrote the text. `notJson` leads the message for a fault of syntax. */
export const read = (text: string, notJson: string): Either.Either<unknown, string> =>
  Either.try({
    try: () => parse(text),
    catch: (error) => (error instanceof InexactNumber ? error.message : `${notJson} (${String(error)}).`)
  })
