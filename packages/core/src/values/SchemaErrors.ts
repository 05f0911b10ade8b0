import * as ParseResult from "effect/ParseResult"

export const showIssue = (path: ReadonlyArray<PropertyKey>, message: string): string =>
  `${path.length > 0 ? `${path.map(String).join(".")}: ` : ""}${message.length > 300 ? `${message.slice(0, 300)}…` : message}`

/** Schema spells out the whole type of a struct that is no object, which hides what was given. */
const wholeType = /^Expected \{ readonly .*?\}(, actual)/s

/** The first few problems, each with its path. */
export const explain = (error: ParseResult.ParseError): string => {
  const found = ParseResult.ArrayFormatter.formatErrorSync(error)
  // An optional field's fault is reported twice, once for not being absent.
  const telling = found.filter(({ message }) => !message.startsWith("Expected undefined, actual"))
  const issues = (telling.length > 0 ? telling : found).map(({ message, path }) =>
    showIssue(path, message.replace(wholeType, "Expected an object$1"))
  )
  return [...new Set(issues)].slice(0, 10).join("; ")
}
