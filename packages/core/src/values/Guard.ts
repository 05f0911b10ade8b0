import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import type { AST } from "effect/SchemaAST"

type Check = (value: any) => boolean

const compile = (ast: AST): Check => {
  if (ast._tag === "StringKeyword") return Predicate.isString
  if (ast._tag === "NumberKeyword") return Predicate.isNumber
  if (ast._tag === "UndefinedKeyword") return Predicate.isUndefined
  if (ast._tag === "Literal") return (value) => value === ast.literal
  if (ast._tag === "Union") {
    const members = ast.types.map(compile)
    return (value) => members.some((check) => check(value))
  }
  if (ast._tag !== "TypeLiteral" || ast.indexSignatures.length > 0) return Schema.is(Schema.make(ast))
  const fields = ast.propertySignatures.map(({ isOptional, name, type }) => ({
    isOptional,
    name,
    check: compile(type)
  }))
  return (value) => {
    if (!Predicate.isRecord(value)) return false
    for (const { check, isOptional, name } of fields) {
      const field = value[name]
      if (!(isOptional && field === undefined) && !check(field)) return false
    }
    return true
  }
}

/** `Schema.is` for parsed JSON. It builds no copy and no report, which is most of what reading a long journal would cost. */
export const guardOf = ({ ast }: Schema.Schema<any>): Check => compile(ast)
