import * as Arr from "effect/Array"
import { ArrayFormatter, type ParseError, type ParseIssue } from "effect/ParseResult"
import * as AST from "effect/SchemaAST"
import { InvalidValue } from "../domain/TaskErrors.ts"

const cut = (text: string) => (text.length > 300 ? `${text.slice(0, 300)}…` : text)

export const showIssue = (path: ReadonlyArray<PropertyKey>, message: string): string =>
  `${path.length > 0 ? `${cut(path.map(String).join("."))}: ` : ""}${cut(message)}`

export const showSlip = (path: ReadonlyArray<PropertyKey>, meant: string): string =>
  showIssue(path, `is unexpected, and would be dropped. Write it as ${meant}`)

export const misfit = (subject: string, problem: string): InvalidValue =>
  new InvalidValue({ message: `${subject} does not fit its Schema: ${problem}` })

/** For options whose messages read "must be…". It names no key inside an option, as those may be secret. */
export const showOption: typeof showIssue = ([name = "the options"], message) => `${String(name)} ${message}`

const isStruct = (ast: AST.AST): boolean => (AST.isUnion(ast) ? ast.types.every(isStruct) : AST.isTypeLiteral(ast))

/** Drops an optional field's second fault, of not being absent, and shortens a struct that has no name to "an object". */
const tidy = (issue: ParseIssue): ParseIssue => {
  if (issue._tag === "Type" && isStruct(issue.ast))
    return {
      ...issue,
      ast: AST.annotations(issue.ast, { [AST.DescriptionAnnotationId]: "an object", ...issue.ast.annotations })
    }
  if (issue._tag !== "Composite") return "issue" in issue ? { ...issue, issue: tidy(issue.issue) } : issue
  const telling = Arr.ensure(issue.issues).filter((each) => each._tag !== "Type" || !AST.isUndefinedKeyword(each.ast))
  return Arr.isNonEmptyArray(telling) ? { ...issue, issues: Arr.map(telling, tidy) } : issue
}

const listed = (error: ParseError) => ArrayFormatter.formatIssueSync(tidy(error.issue))

/** The first few problems, each with its path. It quotes a value unless its Schema has a message of its own. */
export const explain = (error: ParseError, show = showIssue): string =>
  [...new Set(listed(error).map(({ message, path }) => show(path, message)))].slice(0, 10).join("; ")

/** The same, for an `InvalidInput` to carry. */
export const issuesOf = (error: ParseError) =>
  Arr.take(listed(error), 10).map(({ message, path }) => ({ path: path.map(String), message: cut(message) }))
