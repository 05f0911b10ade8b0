import { SwarmStore } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { createHash } from "node:crypto"
import type { Ledger } from "./Ledger.ts"

export const digestOf = ({ body, data }: SwarmStore.StoredEvent): string =>
  createHash("sha256").update(`${data}\n${body}`).digest("base64url").slice(0, 12)

/** Microseconds on a clock that all the processes of a machine share. */
const now = () => Number(process.hrtime.bigint() / 1000n)

/** Wraps the store, and writes in the ledger what it promised. `onCommit` runs before the driver hears of a commit. */
export const layer = (ledger: Ledger, onCommit = () => {}) =>
  Layer.effect(
    SwarmStore.SwarmStore,
    Effect.map(SwarmStore.SwarmStore, (store): SwarmStore.SwarmStore => {
      const ack = (runId: string, token: string | null, after: number, events: ReadonlyArray<SwarmStore.StoredEvent>) =>
        ledger.append({ kind: "ack", runId, token, after, digests: events.map(digestOf) })

      const granting = <A extends SwarmStore.RunHead | ReadonlyArray<SwarmStore.RunHead>, E>(
        { token }: SwarmStore.Lease,
        call: Effect.Effect<A, E>
      ) =>
        Effect.flatMap(Effect.sync(now), (askedAt) =>
          Effect.tap(call, (heads: SwarmStore.RunHead | ReadonlyArray<SwarmStore.RunHead>) => {
            for (const { runId, sequence } of [heads].flat()) {
              ledger.append({ kind: "grant", runId, token, sequence, askedAt, answeredAt: now() })
            }
          })
        )

      const failed = (runId: string, call: "commit" | "renew") => (error: { readonly _tag: string }) =>
        Effect.sync(() => ledger.append({ kind: "error", runId, call, tag: error._tag }))

      return {
        ...store,
        create: (creation) =>
          Effect.tap(store.create(creation), () => ack(creation.origin.runId, null, 0, creation.events)),
        commit: (run, commit) =>
          store.commit(run, commit).pipe(
            Effect.tap(() => ack(run.runId, commit.token, commit.after, commit.events)),
            Effect.tap(onCommit),
            Effect.tapError(failed(run.runId, "commit"))
          ),
        renew: (run, lease) => Effect.tapError(store.renew(run, lease), failed(run.runId, "renew")),
        acquire: (run, lease) => granting(lease, store.acquire(run, lease)),
        claim: (signatures, lease, limit) => granting(lease, store.claim(signatures, lease, limit))
      }
    })
  )
