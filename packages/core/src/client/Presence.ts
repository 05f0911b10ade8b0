// Workers say what code they have, so that a run which none of them can drive can say so.
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import { Timing } from "../definition/Timing.ts"
import { mismatchIn, WorkerCode, workerCodeOf } from "../definition/Versions.ts"
import { isSettled, type RunHead, SwarmStore } from "../ports/SwarmStore.ts"
import { Owner } from "../scheduler/Owner.ts"
import { isDue } from "../services/Heads.ts"
import { rideOut } from "../services/Outages.ts"
import { bounded } from "../services/Timeouts.ts"
import { quote } from "../text/Format.ts"
import { signatureOf } from "../values/Formats.ts"
import { drivingDefinition, modeFor } from "./Takeover.ts"

/** Counts the layer as a worker until the scope closes, and calls `notify` whenever a run may have become due. */
export const enlist = Effect.fnUntraced(function* (notify: () => void) {
  const [store, { workers }, { leaseTtl }] = [yield* SwarmStore, yield* Owner, yield* Timing]
  const [id, code] = [crypto.randomUUID(), JSON.stringify(workerCodeOf(yield* drivingDefinition))]
  const announce = (ttl: number) =>
    Effect.ignoreLogged(
      bounded(
        () => store.announce({ id, code, ttl }),
        () => Math.min(leaseTtl / 3, 1000)
      )
    )
  yield* Effect.acquireRelease(
    Effect.sync(() => workers.add(id)),
    () => Effect.suspend(() => (workers.delete(id), announce(0)))
  )
  const beat = Effect.zipRight(announce(Math.ceil(2 * leaseTtl)), Effect.sleep(leaseTtl / 2))
  yield* Effect.forkScoped(Effect.interruptible(Effect.forever(beat)))
  yield* Effect.forkScoped(Effect.interruptible(Effect.map(store.watchDue(notify), notify)))
})

const decode = Schema.decodeUnknownEither(Schema.parseJson(WorkerCode))

const isUnattended = (head: RunHead) => head.lease === null && !isSettled(head)

/** Why none of the store's `workers` can drive the run. Where its definition has none at all, that matters only once it is due. */
export const strandedAmong = (workers: ReadonlyArray<string>, head: RunHead, now: number) =>
  Either.map(signatureOf(head), (signature) => {
    if (!isUnattended(head)) return undefined
    const mismatches = workers
      .flatMap((text) => Either.getOrElse(decode(text), () => []))
      .filter(({ definition }) => definition === head.definition)
      .map((code) => mismatchIn(code, signature))
    const [first] = mismatches
    if (mismatches.includes(undefined)) return undefined
    if (first) {
      const current = first.current === undefined ? "none" : quote(first.current)
      return `No live worker can drive it: it has ${quote(first.stored)} as ${first.subject}, and a worker has ${current}.`
    }
    return isDue(head, now) ? `It is due, and no live worker has the definition ${quote(head.definition)}.` : undefined
  })

export const whyStranded = Effect.fnUntraced(function* (head: RunHead) {
  const store = yield* SwarmStore
  const asked = Effect.all([rideOut(() => store.workers), rideOut(() => store.now)])
  const [workers, now] = isUnattended(head) ? yield* asked : [[], 0]
  return yield* strandedAmong(workers, head, now)
})

/** The same within a layer, whose own worker may not have announced itself yet. */
export const strandedOf = Effect.fnUntraced(function* (head: RunHead) {
  const isOwn = (yield* Owner).workers.size > 0 && (yield* modeFor(head)) === "drive"
  return isOwn ? undefined : yield* whyStranded(head)
})
