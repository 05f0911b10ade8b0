// How a JSON Schema, with its unions and references, applies to a given value.
import * as Predicate from "effect/Predicate"

type Node = Record<string, unknown>

export const isObject = (value: unknown): value is Record<string, unknown> =>
  Predicate.isRecord(value) && !(value instanceof Uint8Array)

export const isContainer = (value: unknown): value is object => isObject(value) || Array.isArray(value)

export const entriesOf = (value: unknown): Iterable<readonly [string | number, unknown]> =>
  Array.isArray(value) ? value.entries() : Object.entries(value ?? {})

const objectsIn = (value: unknown) => (Array.isArray(value) ? value.filter(isObject) : [])

const target = (root: Node, ref: string) =>
  ref
    .split("/")
    .slice(1)
    .map((step) => decodeURIComponent(step).replaceAll("~1", "/").replaceAll("~0", "~"))
    .reduce<unknown>((node, step) => (Predicate.hasProperty(node, step) ? node[step] : undefined), root)

const mayFit = (node: Node, value: unknown) => {
  const { properties, required, type } = node
  if (type !== undefined && ![type].flat().includes(Array.isArray(value) ? "array" : "object")) return false
  if (!isObject(value)) return true
  if (Array.isArray(required) && !required.every((name) => Object.hasOwn(value, name))) return false
  return Object.entries(isObject(properties) ? properties : {}).every(([name, field]) => {
    const choices = isObject(field) && ("const" in field ? [field["const"]] : field["enum"])
    return !Array.isArray(choices) || !Predicate.isString(value[name]) || choices.includes(value[name])
  })
}

/** Each way to read a Schema that may fit the value, as the parts that then apply together. */
const readingsOf = (root: Node, node: unknown, value: unknown, refs: ReadonlyArray<unknown>): Array<Array<Node>> => {
  if (!isObject(node)) return [[]]
  if (!mayFit(node, value) || refs.includes(node)) return []
  const inner = (part: unknown) => readingsOf(root, part, value, [...refs, node])
  const { $ref, allOf, anyOf, oneOf } = node
  const groups = [
    ...(Predicate.isString($ref) ? [inner(target(root, $ref))] : []),
    ...[...objectsIn(allOf), ...objectsIn([node["then"], node["else"]])].map(inner),
    ...[anyOf, oneOf].filter(Array.isArray).map((branches) => branches.flatMap(inner))
  ]
  return groups.reduce(
    (sofar, group) => sofar.flatMap((parts) => group.map((more) => [...parts, ...more])).slice(0, 100),
    [[node]]
  )
}

/** The Schema of a field or an item, or nothing if the value has no place for it. */
const placeOf = (parts: ReadonlyArray<Node>, step: string | number) => {
  const places = parts.flatMap(
    ({ additionalProperties, items, patternProperties, prefixItems = items, properties }) => {
      if (typeof step === "number") return [Array.isArray(prefixItems) ? prefixItems[step] : items]
      if (isObject(properties) && Object.hasOwn(properties, step)) return [properties[step]]
      return additionalProperties ? [additionalProperties] : patternProperties ? [true] : []
    }
  )
  const isClosed = parts.some(({ additionalProperties, properties }) => properties ?? additionalProperties === false)
  return places.length === 0 && isClosed ? undefined : { allOf: places }
}

/** The readings that know the most of the value's fields, and for each reading the fields that it doesn't know. */
export const bestFor = (root: Node, node: unknown, value: unknown) => {
  const readings = readingsOf(root, node, value, [])
  const names = isObject(value) ? Object.keys(value) : []
  const unknowns = readings.map((parts) => names.filter((name) => !placeOf(parts, name)))
  const [fewest = []] = unknowns.toSorted((a, b) => a.length - b.length)
  const best = readings.filter((_, index) => unknowns[index]?.length === fewest.length)
  const at = (step: string | number) => ({ anyOf: best.flatMap((parts) => placeOf(parts, step) ?? []) })
  return { at, best, fewest, unknowns }
}

const takesNull = (root: Node, node: unknown, seen: ReadonlyArray<unknown> = []): boolean => {
  if (!isObject(node)) return node !== false
  const { $ref, allOf, anyOf, enum: choices, oneOf, type = "null" } = node
  const inner = (part: unknown) => takesNull(root, part, [...seen, node])
  return (
    !seen.includes(node) &&
    [type].flat().includes("null") &&
    (node["const"] ?? null) === null &&
    (!Array.isArray(choices) || choices.includes(null)) &&
    (!Predicate.isString($ref) || inner(target(root, $ref))) &&
    objectsIn(allOf).every(inner) &&
    [anyOf, oneOf].filter(Array.isArray).every((branches) => branches.some(inner))
  )
}

const lists = (names: unknown, name: string) => Array.isArray(names) && names.includes(name)

const isOptionalIn = (parts: ReadonlyArray<Node>, name: string) =>
  parts.some(({ properties }) => isObject(properties) && Object.hasOwn(properties, name)) &&
  !parts.some(({ required }) => lists(required, name))

/** Leaves out each `null` that stands for an optional field which takes none. Strict modes make models write those. */
export const withoutNulls = (root: Node, value: unknown, node: unknown = root): unknown => {
  if (!isContainer(value)) return value
  const { at, best } = bestFor(root, node, value)
  if (best.length === 0) return value
  if (Array.isArray(value))
    return value.map((item, index) => (isContainer(item) ? withoutNulls(root, item, at(index)) : item))
  const isAbsent = (name: string) => best.some((parts) => isOptionalIn(parts, name)) && !takesNull(root, at(name))
  return Object.fromEntries(
    Object.entries(value)
      .filter(([name, item]) => item !== null || !isAbsent(name))
      .map(([name, item]) => [name, isContainer(item) ? withoutNulls(root, item, at(name)) : item])
  )
}
