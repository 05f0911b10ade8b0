// Where two values differ, whatever a schema's transforms have made them of.
import * as Predicate from "effect/Predicate"
import { isPlainObject } from "./Value.ts"

export type Path = ReadonlyArray<string>

export const fieldOf = (value: unknown, name: string): unknown =>
  Predicate.isObject(value) && Object.hasOwn(value, name) ? Reflect.get(value, name) : undefined

export const valueAt = (value: unknown, path: Path): unknown => path.reduce(fieldOf, value)

const kindOf = (value: object) => (isPlainObject(value) ? Object.prototype : Object.getPrototypeOf(value))

const contentOf = (value: object): unknown => {
  if (value instanceof Map || value instanceof Set) return [...value]
  return Predicate.hasProperty(value, "toJSON") && Predicate.isFunction(value.toJSON) ? value.toJSON() : value
}

/** A field that is undefined counts as absent, and any two functions as the same. */
export const differences = (first: unknown, second: unknown): ReadonlyArray<Path> => {
  const found: Array<Path> = []
  const paired = new Map<object, object>()
  const visit = (a: unknown, b: unknown, path: Path): unknown => {
    if (a === b || Object.is(a, b) || (Predicate.isFunction(a) && Predicate.isFunction(b))) return undefined
    if (a instanceof Uint8Array && b instanceof Uint8Array)
      return (a.length === b.length && a.every((byte, index) => byte === b[index])) || found.push(path)
    if (!Predicate.isObject(a) || !Predicate.isObject(b) || kindOf(a) !== kindOf(b)) return found.push(path)
    if (paired.get(a) === b) return undefined
    paired.set(a, b)
    const [left, right] = [contentOf(a), contentOf(b)]
    if (left !== a) return visit(left, right, path)
    for (const name of new Set([...Object.keys(a), ...Object.keys(b)]))
      visit(fieldOf(a, name), fieldOf(b, name), [...path, name])
    return undefined
  }
  visit(first, second, [])
  return found
}
