// The store counts what it gives in items, of which one may be 16 MiB. Here reads are held to a size.
import { InvalidInput, type Journal, type RunRef } from "@effect-swarm/core"
import { is } from "@effect-swarm/core/internal"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import { type Failure, failure } from "../contract/Failures.ts"

const MiB = 1024 * 1024

/** A page ends with the item that takes it past this. Sizes are lengths of JSON text. */
export const pageSize = 8 * MiB

/** The most values that a reply without pages may hold. */
const replySize = 48 * MiB

const bodiesPerRead = 8

/** The bodies of the first of these events, up to the one that takes them past `room`. */
export const bodies = Effect.fnUntraced(function* (
  journal: Pick<Journal.Journal, "bodies">,
  run: RunRef,
  sequences: ReadonlyArray<number>,
  room: number
) {
  const texts: Array<string | undefined> = []
  let size = 0
  for (let count = 1; texts.length < sequences.length && size <= room;) {
    const before = size
    for (const text of yield* journal.bodies(run, sequences.slice(texts.length, texts.length + count), MiB)) {
      if (size > room) break
      texts.push(text)
      size += text?.length ?? 0
    }
    count = size - before > MiB ? 1 : bodiesPerRead
  }
  return { texts, size }
})

/** What the current request may still read. */
class Allowance extends Context.Reference<Allowance>()("@effect-swarm/dashboard/Allowance", {
  defaultValue: (): { left: number } | undefined => undefined
}) {}

/** A store's failures have no case for this, so it passes through the engine as a defect. */
const exhausted = Symbol("exhausted")

/** The journal, with `limited` in force on the bodies that the engine reads from it. */
export const metered = (journal: Journal.Journal): Journal.Journal => ({
  ...journal,
  bodies: Effect.fnUntraced(function* (run, sequences, room) {
    const allowance = yield* Allowance
    if (!allowance) return yield* journal.bodies(run, sequences, room)
    const { size, texts } = yield* bodies(journal, run, sequences, allowance.left)
    allowance.left -= size
    return allowance.left < 0 ? yield* Effect.die(exhausted) : texts
  })
})

const isTooLarge = (error: unknown) =>
  is(error, InvalidInput) && (error.remedies ?? []).some(({ kind }) => kind === "no-room" || kind === "read-tasks")

/** Fails once `read` has taken too much from a `metered` journal, or the engine sees that it would. `advice` says how to ask for less. */
export const limited = <A, E>(read: Effect.Effect<A, E>, advice: string): Effect.Effect<A, E | Failure> => {
  const refuse = () =>
    Effect.fail(failure("ReplyTooLarge", `The reply would be over the limit of ${replySize / MiB} MiB. ${advice}`))
  return read.pipe(
    Effect.provideServiceEffect(
      Allowance,
      Effect.sync(() => ({ left: replySize }))
    ),
    Effect.catchIf(isTooLarge, refuse),
    Effect.catchAllDefect((defect) => (defect === exhausted ? refuse() : Effect.die(defect)))
  )
}
