import { PermitStore, SwarmStore } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { createHash } from "node:crypto"
import { isSkewed, now } from "./Clocks.ts"
import type { Ledger } from "./Ledger.ts"

export const digestOf = ({ body, data }: SwarmStore.StoredEvent): string =>
  createHash("sha256").update(`${data}\n${body}`).digest("base64url").slice(0, 12)

/** Runs `note` once the call has succeeded, with the time at which it was made. */
const timed = <A, E>(call: Effect.Effect<A, E>, note: (result: A, askedAt: number) => void) =>
  Effect.flatMap(Effect.sync(now), (askedAt) => Effect.tap(call, (result) => Effect.sync(() => note(result, askedAt))))

const ofRuns = (store: SwarmStore.SwarmStore, ledger: Ledger, onCommit: () => void): SwarmStore.SwarmStore => {
  // A process learns the store's time to within a round trip.
  let doubt = 0

  const ack = (runId: string, token: string | null, after: number, events: ReadonlyArray<SwarmStore.StoredEvent>) =>
    ledger.append({ kind: "ack", runId, token, after, digests: events.map(digestOf), doubt })

  const granting = <A extends SwarmStore.RunHead | ReadonlyArray<SwarmStore.RunHead>, E>(
    { token }: SwarmStore.Lease,
    call: Effect.Effect<A, E>
  ) =>
    timed(call, (result, askedAt) => {
      const heads: SwarmStore.RunHead | ReadonlyArray<SwarmStore.RunHead> = result
      for (const { runId, sequence } of [heads].flat()) {
        ledger.append({ kind: "grant", runId, token, sequence, askedAt, answeredAt: now(), pid: process.pid, doubt })
      }
    })

  const failed =
    (runId: string, call: "commit" | "renew") => (error: { readonly _tag: string; readonly message: string }) =>
      Effect.sync(() => ledger.append({ kind: "error", runId, call, tag: error._tag, message: error.message }))

  /** It comes before the call, which may take effect and never be answered. */
  const intend = (runId: string, to: "create" | "leave" | "finish") =>
    Effect.sync(() => ledger.append({ kind: "intent", runId, to }))

  const intents = (runId: string, { events, head, progress, release }: SwarmStore.Commit) =>
    Effect.zipRight(
      release || (progress && events.length === 0) ? intend(runId, "leave") : Effect.void,
      SwarmStore.isFinished(head.status) ? intend(runId, "finish") : Effect.void
    )

  return {
    ...store,
    now: timed(store.now, (_, askedAt) => void (isSkewed() && (doubt = Math.max(doubt, now() - askedAt)))),
    create: (creation) =>
      intend(creation.origin.runId, "create").pipe(
        Effect.zipRight(store.create(creation)),
        Effect.tap(() => ack(creation.origin.runId, null, 0, creation.events))
      ),
    commit: (run, commit) =>
      intents(run.runId, commit).pipe(
        Effect.zipRight(store.commit(run, commit)),
        Effect.tap(() => ack(run.runId, commit.token, commit.after, commit.events)),
        Effect.tap(onCommit),
        Effect.tapError(failed(run.runId, "commit")),
        Effect.onInterrupt(() => failed(run.runId, "commit")({ _tag: "StoreError", message: "No reply." }))
      ),
    renew: (run, lease) => Effect.tapError(store.renew(run, lease), failed(run.runId, "renew")),
    release: (run, token) => Effect.zipRight(intend(run.runId, "leave"), store.release(run, token)),
    acquire: (run, lease) => granting(lease, store.acquire(run, lease)),
    claim: (signatures, lease, ...rest) => granting(lease, store.claim(signatures, lease, ...rest))
  }
}

const ofPermits = (store: PermitStore.PermitStore, ledger: Ledger): PermitStore.PermitStore => ({
  ...store,
  exchange: (operations) =>
    Effect.suspend(() => {
      for (const operation of operations) {
        if (operation._tag === "Take") {
          const { lease, run, ticket } = operation
          const keys = ticket.needs.map(({ key }) => key)
          ledger.append({ kind: "take", runId: run.runId, id: ticket.id, token: lease.token, keys })
        } else if (operation._tag === "Release")
          ledger.append({ kind: "release", id: operation.id, key: operation.key, at: now() })
      }
      return timed(store.exchange(operations), ({ standings }, askedAt) => {
        for (const [index, operation] of operations.entries()) {
          const standing = standings[index]
          if (operation._tag !== "Take" && operation._tag !== "Renew") continue
          const id = operation._tag === "Take" ? operation.ticket.id : operation.id
          const answer = { id, ...operation.lease, askedAt, answeredAt: now() }
          const isRenewal = operation._tag === "Renew"
          if (standing?._tag === "Held")
            ledger.append({ kind: "held", ...answer, startsIn: standing.startsIn, isRenewal })
          else if (isRenewal) ledger.append({ kind: "denied", ...answer })
        }
      })
    })
})

/** Wraps the store, and writes in the ledger what it promised. `onCommit` runs before the driver hears of a commit. */
export const layer = (ledger: Ledger, onCommit = () => {}) =>
  Layer.merge(
    Layer.effect(
      SwarmStore.SwarmStore,
      Effect.map(SwarmStore.SwarmStore, (store) => ofRuns(store, ledger, onCommit))
    ),
    Layer.effect(
      PermitStore.PermitStore,
      Effect.map(PermitStore.PermitStore, (store) => ofPermits(store, ledger))
    )
  )
