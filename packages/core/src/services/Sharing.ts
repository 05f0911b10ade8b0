import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Scope from "effect/Scope"
import { memoize } from "../values/Memoize.ts"
import { Journal } from "./Journal.ts"

interface Entry<A> {
  readonly value: A
  readonly scope: Scope.CloseableScope
  users: number
}

/**
 * Makes a function that gives all who use one `Journal` the same value for a name. The first of them has it made, in a
 * scope that closes when the last has left. Unlike an `RcMap`, this needs nothing of a layer until it is used.
 */
export const make = <A>() => {
  const entriesOf = memoize<Journal, Map<string, Entry<A>>>(() => new Map())
  return (
    name: string,
    create: (scope: Scope.Scope, users: () => number) => A
  ): Effect.Effect<A, never, Journal | Scope.Scope> =>
    Effect.flatMap(Journal, (journal) => {
      const entries = entriesOf(journal)
      const join = Effect.map(Scope.make(), (scope) => {
        const entry = entries.get(name) ?? {
          value: create(scope, () => entries.get(name)?.users ?? 0),
          scope,
          users: 0
        }
        entries.set(name, entry)
        entry.users++
        return entry
      })
      const leave = (entry: Entry<A>) => {
        if (--entry.users > 0) return Effect.void
        entries.delete(name)
        return Scope.close(entry.scope, Exit.void)
      }
      return Effect.map(Effect.acquireRelease(join, leave), ({ value }) => value)
    })
}
