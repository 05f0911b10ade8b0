// A conversation's steps send the same messages and tools again, so what is made of each is kept beside it.
import * as Effect from "effect/Effect"

type Make<Key, Rest extends ReadonlyArray<unknown>, A> = (key: Key, ...rest: Rest) => A

const areSame = (one: ReadonlyArray<unknown>, other: ReadonlyArray<unknown>): boolean => {
  if (one.length !== other.length) return false
  for (let at = 0; at < one.length; at++) {
    const mine = one[at]
    const theirs = other[at]
    if (mine !== theirs && !(Array.isArray(mine) && Array.isArray(theirs) && areSame(mine, theirs))) return false
  }
  return true
}

/** Keeps the last result for each key, until another argument differs. The key must be one that nobody changes. */
export const reusing = <Key extends object, Rest extends ReadonlyArray<unknown>, A>(
  make: Make<Key, Rest, A>
): Make<Key, Rest, A> => {
  const made = new WeakMap<Key, { readonly rest: Rest; readonly result: A }>()
  return (key, ...rest) => {
    let last = made.get(key)
    if (!last || !areSame(last.rest, rest)) made.set(key, (last = { rest, result: make(key, ...rest) }))
    return last.result
  }
}

const deepest = 64

/** Lists all that a value holds, down to its strings. It gives up at bytes, and at what may be a cycle. */
const listed = (value: unknown, list: Array<unknown>, depth: number): boolean => {
  list.push(value)
  if (typeof value !== "object" || value === null) return true
  if (depth === deepest || ArrayBuffer.isView(value)) return false
  if (Array.isArray(value)) {
    for (const item of value) if (!listed(item, list, depth + 1)) return false
  } else {
    for (const name in value) {
      list.push(name)
      if (!listed((value as Record<string, unknown>)[name], list, depth + 1)) return false
    }
  }
  list.push(list)
  return true
}

/** The place in the list after this value, or -1 if the list has something else there. */
const matched = (value: unknown, list: ReadonlyArray<unknown>, from: number): number => {
  if (from < 0 || list[from] !== value) return -1
  let at = from + 1
  if (typeof value !== "object" || value === null) return at
  if (Array.isArray(value)) {
    for (const item of value) at = matched(item, list, at)
  } else {
    for (const name in value)
      at = list[at] === name ? matched((value as Record<string, unknown>)[name], list, at + 1) : -1
  }
  return list[at] === list ? at + 1 : -1
}

/** The same for a caller's own value, which it may have changed in place. One that holds a file is never kept. */
export const reusingUnchanged = <Key extends object, Rest extends ReadonlyArray<unknown>, A>(
  make: Make<Key, Rest, A>
): Make<Key, Rest, A> => {
  const lists = new WeakMap<Key, ReadonlyArray<unknown>>()
  const madeOf = reusing(([key]: ReadonlyArray<unknown>, ...rest: Rest) => make(key as Key, ...rest))
  return (key, ...rest) => {
    const known = lists.get(key)
    if (known && matched(key, known, 0) > 0) return madeOf(known, ...rest)
    const list: Array<unknown> = []
    if (!listed(key, list, 0)) return make(key, ...rest)
    lists.set(key, list)
    return madeOf(list, ...rest)
  }
}

/** A module that loads on first use. Each `import()` would resolve it anew, and make the caller wait a turn. */
export const onFirstUse = <A>(load: () => Promise<A>): Effect.Effect<A> => {
  let module = Effect.tap(Effect.promise(load), (loaded) => void (module = Effect.succeed(loaded)))
  return Effect.suspend(() => module)
}
