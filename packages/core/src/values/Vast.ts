// A value can have far more parts than the limit allows and yet be cheap to make, as when each level holds the next twice.
import * as Either from "effect/Either"
import { Limits } from "../domain/Limits.ts"
import { InvalidValue } from "../domain/TaskErrors.ts"
import { formatBytes } from "../text/Format.ts"

export const tooLarge = (subject: string, size: number, limit: number): InvalidValue =>
  new InvalidValue({
    message: `${subject} holds at least ${formatBytes(size)}, and the limit is ${formatBytes(limit)}. Pass a reference instead.`
  })

/** Whether all of its fields would be stored, if it is stored at all. */
const isOpen = (value: any): value is Record<string, unknown> =>
  typeof value === "object" &&
  value !== null &&
  typeof value.toJSON !== "function" &&
  (Array.isArray(value) || Object.prototype.toString.call(value) === "[object Object]")

/** Remembering every array and object would cost far more than counting the small ones again. */
const stepsToRemember = 1000

/** The least size that a value's parts have, whatever their text, counted until it is past `limit`. It is 0 for one with a cycle. */
export const leastSize = (root: unknown, limit: number): number => {
  const path: Array<object> = []
  let sizes: Map<object, number> | undefined
  let [size, steps, hasCycle] = [0, 0, false]

  const visit = (value: unknown, depth: number): void => {
    if (!isOpen(value)) return void size++
    const known = sizes?.get(value)
    if (known !== undefined) return void (size += known)
    path[depth] = value
    hasCycle = path.indexOf(value) < depth
    if (depth > Limits.valueDepth) return
    const [sizeBefore, stepsBefore] = [size, steps]
    const items = Array.isArray(value) ? value : Object.values(value)
    size += 2
    steps += items.length
    for (let index = 0; index < items.length; index++) {
      if (hasCycle || size > limit) return
      if (items[index] === undefined && items !== value) continue
      size++
      visit(items[index], depth + 1)
    }
    if (steps - stepsBefore > stepsToRemember) (sizes ??= new Map()).set(value, size - sizeBefore)
  }

  visit(root, 0)
  return hasCycle ? 0 : size
}

/** A Schema takes about this many times longer over an array or an object than over a number. */
const containerCost = 64

/**
 * Throws `InvalidValue` if a Schema would work through a value that has too many parts, or pass them on. A Schema may
 * also drop most of a value, so `run` is tried on a view that counts what it reads.
 */
export const refuse = (value: unknown, subject: string, run: (view: unknown) => unknown): void => {
  const limit = Limits.valueBytes
  // A getter may throw in a field that the Schema never reads.
  const size = isOpen(value)
    ? Either.getOrElse(
        Either.try(() => leastSize(value, limit)),
        () => 0
      )
    : 0
  if (size <= limit) return
  const views = new Map<object, object>()
  const refusal = tooLarge(subject, size, limit)
  let cost = 0

  const get = (target: object, name: string | symbol) => {
    const part = Reflect.get(target, name)
    cost += isOpen(part) ? containerCost : 1
    if (cost > limit) throw refusal
    return viewOf(part)
  }
  const viewOf = (part: unknown): unknown => {
    if (!isOpen(part)) return part
    const known = views.get(part)
    if (known) return known
    // A proxy may give nothing but the very fields of a frozen object.
    const copy = Array.isArray(part) ? part.slice() : Object.setPrototypeOf({ ...part }, Object.getPrototypeOf(part))
    const view = new Proxy(copy, { get })
    views.set(part, view)
    return view
  }

  try {
    cost += leastSize(run(viewOf(value)), limit) > limit ? Infinity : 0
  } catch {
    // The run on the value itself reports any other fault.
  }
  if (cost > limit) throw refusal
}
