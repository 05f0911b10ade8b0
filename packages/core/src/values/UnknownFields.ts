import * as SchemaAST from "effect/SchemaAST"
import { bestFor, entriesOf, isContainer, isObject } from "./JsonSchema.ts"

// A Schema drops a field that it doesn't know, so `dry_run` for `dryRun` would pass in silence. These find such fields.

export type Path = ReadonlyArray<string | number>

const most = 10

/**
 * The fields of a value that its JSON Schema has no place for. An object that lists its properties is
 * closed, unless it says otherwise. With what the Schema `kept`, they include those that a union's member left out.
 */
export const outside = (root: Record<string, unknown>, given: unknown, kept?: unknown): ReadonlyArray<Path> => {
  const found: Array<Path> = []
  const visit = (node: unknown, value: unknown, left: unknown, path: Path): void => {
    const { at, fewest, unknowns } = bestFor(root, node, value)
    const dropped = isObject(left) ? [...new Set(unknowns.flat())].filter((name) => !(name in left)) : []
    found.push(...[...fewest, ...dropped].slice(0, most).map((name) => [...path, name]))
    for (const [step, item] of entriesOf(value)) {
      if (found.length >= most) return
      if (isContainer(item))
        visit(at(step), item, isContainer(left) ? Reflect.get(left, step) : undefined, [...path, step])
    }
  }
  if (isContainer(given)) visit(root, given, kept, [])
  return found.slice(0, most)
}

/** Whether a JSON Schema has an object that lists its fields and requires none. */
const takesEmptyObject = (node: unknown): boolean => {
  if (!isContainer(node)) return false
  const { additionalProperties, properties, required }: Record<string, unknown> = isObject(node) ? node : {}
  const isClosed = properties !== undefined || additionalProperties === false
  return (isClosed && !(Array.isArray(required) && required.length > 0)) || Object.values(node).some(takesEmptyObject)
}

/** The first field of an object of which the JSON Schema knows none. With only optional fields, that would be read as empty. */
export const inUnknownObject = (root: Record<string, unknown>, given: unknown): Path | undefined => {
  const visit = (node: unknown, value: unknown): Path | undefined => {
    const { at, fewest } = bestFor(root, node, value)
    if (fewest.length > 0 && fewest.length === Object.keys(value ?? {}).length) return fewest.slice(0, 1)
    for (const [step, item] of entriesOf(value)) {
      const path = isContainer(item) ? visit(at(step), item) : undefined
      if (path) return [step, ...path]
    }
    return undefined
  }
  // The search takes several times as long as decoding.
  return isContainer(given) && takesEmptyObject(root) ? visit(root, given) : undefined
}

const looseName = (name: string) => name.replace(/[_\s-]/g, "").toLowerCase()

const partsOf = (ast: SchemaAST.AST): ReadonlyArray<SchemaAST.AST> => {
  if (ast._tag === "TypeLiteral") return [...ast.propertySignatures, ...ast.indexSignatures].map(({ type }) => type)
  if (ast._tag === "TupleType") return [...ast.elements, ...ast.rest].map(({ type }) => type)
  if (ast._tag === "Transformation") return [ast.from, ast.to]
  if (ast._tag === "Union") return ast.types
  if (ast._tag === "Refinement") return [ast.from]
  return ast._tag === "Suspend" ? [ast.f()] : []
}

export interface Slip {
  readonly path: Path
  readonly meant: string
}

/** Makes a search for a field that the Schema dropped, and that differs from an optional one only by case or separators. */
export const slipsUnder = (ast: SchemaAST.AST): ((given: unknown, kept: unknown) => Slip | undefined) => {
  const nodes = new Set([ast])
  // A Schema that builds itself anew at each level has no end.
  for (const node of nodes) if (nodes.size < 10_000) partsOf(node).forEach((part) => nodes.add(part))
  const fields = [...nodes].filter(SchemaAST.isTypeLiteral).flatMap(({ propertySignatures }) => propertySignatures)
  const names = new Set(fields.map(({ name }) => name))
  // A required field that is misspelt is missing, which the Schema reports by itself.
  const optional = new Map(
    fields.filter(({ isOptional }) => isOptional).map(({ name }) => [looseName(String(name)), String(name)])
  )
  const search = (given: unknown, kept: unknown): Slip | undefined => {
    if (given === kept || !isContainer(given) || !isContainer(kept)) return undefined
    for (const [step, item] of entriesOf(given)) {
      if (step in kept) {
        const slip = search(item, Reflect.get(kept, step))
        if (slip) return { ...slip, path: [step, ...slip.path] }
      } else if (typeof step === "string" && !names.has(step)) {
        const meant = optional.get(looseName(step))
        if (meant !== undefined && !(meant in given)) return { path: [step], meant }
      }
    }
    return undefined
  }
  return optional.size === 0 ? () => undefined : search
}
