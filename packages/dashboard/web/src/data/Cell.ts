import { useSyncExternalStore } from "react"

export interface Cell<A> {
  readonly get: () => A
  readonly set: (value: A) => void
  readonly subscribe: (listener: () => void) => () => void
}

/** A value that lives outside React. */
export const cell = <A>(initial: A): Cell<A> => {
  const listeners = new Set<() => void>()
  let value = initial
  return {
    get: () => value,
    set: (next) => {
      if (next === value) return
      value = next
      for (const listener of listeners) listener()
    },
    subscribe: (listener) => {
      listeners.add(listener)
      return () => listeners.delete(listener)
    }
  }
}

/** Sets one entry of a map, or removes it if there is no value. */
export const put = <A>({ get, set }: Cell<ReadonlyMap<string, A>>, key: string, value: A | undefined) => {
  const all = new Map(get())
  if (value === undefined) all.delete(key)
  else all.set(key, value)
  set(all)
}

export const useCell = <A>({ get, subscribe }: Cell<A>): A => useSyncExternalStore(subscribe, get)
