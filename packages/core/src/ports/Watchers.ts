import * as Effect from "effect/Effect"
import * as Scope from "effect/Scope"
import type { RunRef } from "../domain/Run.ts"

/** `commit` follows a commit or a release, and `request` an append to the inbox. */
export type Change = "commit" | "request"

/** A store's in-process listeners. */
export interface Watchers {
  readonly watch: (run: RunRef, change: Change, notify: () => void) => Effect.Effect<void, never, Scope.Scope>
  readonly watchDue: (notify: () => void) => Effect.Effect<void, never, Scope.Scope>
  readonly notify: (uid: string, change: Change) => void
  readonly notifyDue: () => void
  /** Calls every listener of either kind, as after a reconnect. */
  readonly notifyAll: () => void
}

export const make = (): Watchers => {
  const topics = new Map<string, Set<{ readonly notify: () => void }>>()

  const listen = (topic: string, notify: () => void) => {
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
  }

  const tell = (topic: string) => topics.get(topic)?.forEach((listener) => listener.notify())

  return {
    watch: (run, change, notify) => listen(`${change}:${run.uid}`, notify),
    watchDue: (notify) => listen("due", notify),
    notify: (uid, change) => tell(`${change}:${uid}`),
    notifyDue: () => tell("due"),
    notifyAll: () => topics.forEach((_, topic) => tell(topic))
  }
}
