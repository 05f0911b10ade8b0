import * as SchemaAST from "effect/SchemaAST"
import * as Json from "./Json.ts"
import { bestFor, entriesOf, isContainer, isObject } from "./JsonSchema.ts"

// A Schema drops a field that it doesn't know, so `dry_run` for `dryRun` would pass in silence. These find such fields, and what else a Schema loses.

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

export const looseName = (name: string) => name.replace(/[_\s-]/g, "").toLowerCase()

const partsOf = (ast: SchemaAST.AST): ReadonlyArray<SchemaAST.AST> => {
  if (ast._tag === "TypeLiteral") return [...ast.propertySignatures, ...ast.indexSignatures].map(({ type }) => type)
  if (ast._tag === "TupleType") return [...ast.elements, ...ast.rest].map(({ type }) => type)
  if (ast._tag === "Transformation") return [ast.from, ast.to]
  if (ast._tag === "Union") return ast.types
  if (ast._tag === "Refinement") return [ast.from]
  return ast._tag === "Suspend" ? [ast.f()] : []
}

/** Walks a value beside what a Schema kept of it, and gives the first thing that `find` makes of a part that changed. */
const firstChange = <A>(
  given: unknown,
  kept: unknown,
  find: (given: unknown, kept: unknown, path: Path) => A | undefined,
  path: Path = []
): A | undefined => {
  if (given === kept) return undefined
  let found = find(given, kept, path)
  if (isContainer(given) && isContainer(kept))
    for (const [step, item] of entriesOf(given))
      found ??= firstChange(item, Reflect.get(kept, step), find, [...path, step])
  return found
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
  if (optional.size === 0) return () => undefined
  return (root, whole) =>
    firstChange(root, whole, (given, kept, path) => {
      for (const name of isObject(given) && isContainer(kept) ? Object.keys(given) : []) {
        const meant = name in Object(kept) || names.has(name) ? undefined : optional.get(looseName(name))
        if (meant !== undefined && !(meant in Object(given))) return { path: [...path, name], meant }
      }
      return undefined
    })
}

/** Where a Schema turned a string, of digits or of JSON, into a number that lost some of them. */
export const roundedIn = (root: unknown, whole: unknown): Path | undefined =>
  firstChange(root, whole, (given, kept, path) => {
    const isParsed =
      typeof given === "string" && (kept === Number(given) || (isContainer(kept) && /^\s*[[{]/.test(given)))
    return isParsed && Json.inexactIn(given) ? path : undefined
  })
