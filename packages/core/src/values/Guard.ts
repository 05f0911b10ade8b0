// A fast path. `Schema.is` builds a copy of each value, which is much of what reading a long journal would cost.
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import type { AST } from "effect/SchemaAST"

type Check = (value: any) => boolean

/** `Schema.is` for parsed JSON. */
export const guardOf = (ast: AST): Check => {
  if (ast._tag === "StringKeyword") return Predicate.isString
  if (ast._tag === "NumberKeyword") return Predicate.isNumber
  if (ast._tag === "UndefinedKeyword") return Predicate.isUndefined
  if (ast._tag === "Literal") return (value) => value === ast.literal
  if (ast._tag === "Union") {
    const members = ast.types.map(guardOf)
    return (value) => members.some((check) => check(value))
  }
  if (ast._tag !== "TypeLiteral" || ast.indexSignatures.length > 0) return Schema.is(Schema.make(ast))
  const fields = ast.propertySignatures.map(({ isOptional, name, type }) => ({ isOptional, name, is: guardOf(type) }))
  return (value) => {
    if (!Predicate.isRecord(value)) return false
    for (const { is, isOptional, name } of fields) {
      const field = value[name]
      if (!(isOptional && field === undefined) && !is(field)) return false
    }
    return true
  }
}
