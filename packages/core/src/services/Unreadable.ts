// One run that cannot be read must hide no others, so a list leaves it out and says so.
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import { keyOf, type RunKey } from "../domain/Run.ts"
import { RunDamaged } from "../domain/RunErrors.ts"

/** A run that a list had to leave out, because it is damaged, from a newer release or too large, and why. */
export interface Unreadable extends RunKey {
  readonly message: string
}

interface Failure {
  readonly _tag: string
  readonly message: string
}

const ownFaults = ["RunNotFound", "RunDamaged", "FormatTooNew", "InvalidInput"] as const

type OwnFault = { readonly _tag: (typeof ownFaults)[number] }

const isOwnFault = <E extends Failure>(error: E): error is Extract<E, OwnFault> =>
  ownFaults.some((tag) => Predicate.isTagged(error, tag))

/** Events that are each well formed may still make no sense together, and the fold then throws. */
const asDamage = (run: RunKey, defect: unknown) =>
  Effect.zipRight(
    Effect.logDebug("A run could not be read for a list.", Cause.die(defect)),
    new RunDamaged({ ...keyOf(run), detail: "what is stored of it does not fit together" })
  )

/** Nothing if the run has gone, or if it cannot be read. Then it joins `unreadable`. */
export const orNoted = <A, E extends Failure, R>(
  run: RunKey,
  unreadable: Array<Unreadable>,
  read: Effect.Effect<A, E, R>
) =>
  Effect.catchIf(
    Effect.catchAllDefect(read, (defect) => asDamage(run, defect)),
    isOwnFault,
    ({ _tag, message }) =>
      Effect.sync(() => void (_tag !== "RunNotFound" && unreadable.push({ ...keyOf(run), message })))
  )

/** A page of what several runs hold. */
export const listingOf = <A>(
  items: ReadonlyArray<A>,
  unreadable: ReadonlyArray<Unreadable>,
  cursor: string | undefined
) => ({
  items,
  ...(unreadable.length > 0 && { unreadable }),
  ...(cursor !== undefined && { cursor })
})

/** The page that has an item for each of these runs that can be read. */
export const readEach = Effect.fnUntraced(function* <Head extends RunKey, A, E extends Failure, R>(
  { cursor, heads }: { readonly heads: ReadonlyArray<Head>; readonly cursor: string | undefined },
  read: (head: Head) => Effect.Effect<A, E, R>
) {
  const unreadable: Array<Unreadable> = []
  const items = yield* Effect.forEach(heads, (head) => orNoted(head, unreadable, read(head)))
  return listingOf(items.filter(Predicate.isNotUndefined), unreadable, cursor)
})
