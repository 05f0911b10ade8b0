import * as Effect from "effect/Effect"
import * as Scope from "effect/Scope"
import type { Change, SwarmStore } from "./SwarmStore.ts"

/** A store's in-process listeners. */
export interface Watchers {
  readonly watch: SwarmStore["watch"]
  readonly notify: (uid: string, change: Change) => void
  readonly notifyAll: () => void
}

export const make = (): Watchers => {
  const topics = new Map<string, Set<{ readonly notify: () => void }>>()
  return {
    watch: (run, change, notify) => {
      const topic = `${change}:${run.uid}`
      const listener = { notify }
      const leave = Effect.sync(() => {
        const listeners = topics.get(topic)
        listeners?.delete(listener)
        if (listeners?.size === 0) topics.delete(topic)
      })
      return Effect.scopeWith((scope) => {
        topics.set(topic, (topics.get(topic) ?? new Set<typeof listener>()).add(listener))
        return Scope.addFinalizer(scope, leave)
      }).pipe(Effect.uninterruptible)
    },
    notify: (uid, change) => topics.get(`${change}:${uid}`)?.forEach((listener) => listener.notify()),
    notifyAll: () => topics.forEach((listeners) => listeners.forEach((listener) => listener.notify()))
  }
}
