// Defaults that are drawn anew each time. A Standard Schema shows them only in its JSON Schema, as one draw of each.
import * as Either from "effect/Either"
import * as Predicate from "effect/Predicate"
import { fieldOf, type Path, valueAt } from "./Differences.ts"
import { bestFor, isObject } from "./JsonSchema.ts"
import { memoize } from "./Memoize.ts"
import { isContainer } from "./Reading.ts"
import type { Schema } from "./Standard.ts"

type Node = Record<string, unknown>

const generate = ({ "~standard": standard }: Schema, libraryOptions?: object): Node => {
  const converter = Predicate.hasProperty(standard, "jsonSchema") ? standard.jsonSchema : undefined
  if (Predicate.hasProperty(converter, "input") && Predicate.isFunction(converter.input))
    return converter.input({ target: "draft-07", libraryOptions })
  throw new Error(
    "its library offers none. Zod 4 and ArkType do. Wrap one of Valibot in toStandardJsonSchema, from @valibot/to-json-schema."
  )
}

/** Whether a value is a time, in seconds or any finer unit or as text, that is within `margin` milliseconds of now. */
export const isNow = (value: unknown, margin: number): boolean => {
  if (typeof value !== "string" && typeof value !== "number" && !(value instanceof Date)) return false
  const text = value instanceof Date ? String(value.getTime()) : String(value)
  const time = /^\d{10}[\d.]*$/.test(text)
    ? Number(text.slice(0, 10)) * 1000
    : text.length < 50
      ? Date.parse(text)
      : NaN
  return Math.abs(Date.now() - time) <= margin
}

const byName = ["properties", "definitions", "$defs"]

/** The paths of the nodes that have a default. In `names`, the keys are those of fields. */
const withDefault = (node: unknown, path: Path = [], names = false): Array<Path> =>
  isContainer(node)
    ? Object.entries(node).flatMap(([key, part]) =>
        key === "default" && !names ? [path] : withDefault(part, [...path, key], !names && byName.includes(key))
      )
    : []

const defaultAt = (root: Node, path: Path) => fieldOf(valueAt(root, path), "default")

/** A default of today's date is the same for a day. */
const twoDays = 48 * 3_600_000

/** The nodes whose default is the time, or is another in one of so many draws. */
const changingIn = (root: Node, draw: () => Node, draws: number) => {
  const paths = withDefault(root)
  const others = paths.length > 0 ? Array.from({ length: draws }, draw) : []
  return paths.filter((path) => {
    const first = defaultAt(root, path)
    return (
      isNow(first, twoDays) || others.some((other) => JSON.stringify(defaultAt(other, path)) !== JSON.stringify(first))
    )
  })
}

/** Without such defaults: a model would copy one, and each process would ask it another question. It throws if there is none. */
export const jsonSchemaOf = (schema: Schema): Node => {
  const root = generate(schema)
  for (const path of changingIn(root, () => generate(schema), 16)) delete (valueAt(root, path) as Node)["default"]
  return root
}

export interface Changing {
  /** Whether the value leaves out a field that has such a default. */
  readonly lacks: (value: unknown) => boolean
  /** The value with a draw for each of those. */
  readonly fill: (value: unknown) => unknown
}

/** Nothing, if the schema has no JSON Schema. */
export const changingOf = memoize((schema: Schema): Changing | false => {
  const draw = () => generate(schema, { unrepresentable: "any" })
  const root = Either.getOrUndefined(Either.try(draw))
  if (!root) return false
  // Enough to see a default that is another one time in ten.
  const paths = new Map(changingIn(root, draw, 100).map((path) => [valueAt(root, path), path]))
  const visit = (node: unknown, value: unknown, make: (path: Path) => unknown): unknown => {
    if (!isContainer(value)) return value
    const { at, best } = bestFor(root, node, value)
    if (Array.isArray(value)) return value.map((item, index) => visit(at(index), item, make))
    const fields = (best[0] ?? []).flatMap(({ properties }) => (isObject(properties) ? Object.entries(properties) : []))
    return Object.fromEntries([
      ...Object.entries(value).map(([name, item]) => [name, visit(at(name), item, make)]),
      ...fields.flatMap(([name, field]) => {
        const path = paths.get(field)
        return path && fieldOf(value, name) === undefined ? [[name, make(path)]] : []
      })
    ])
  }
  const fill = (value: unknown, make: (path: Path) => unknown) =>
    value === undefined && paths.has(root) ? make([]) : paths.size > 0 ? visit(root, value, make) : value
  return {
    lacks: (value) => {
      let lacks = false
      fill(value, () => (lacks = true))
      return lacks
    },
    fill: (value) => fill(value, (path) => defaultAt(draw(), path))
  }
})
