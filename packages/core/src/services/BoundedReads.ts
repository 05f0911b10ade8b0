import type * as Effect from "effect/Effect"
import type { SwarmStore } from "../ports/SwarmStore.ts"
import { bounded } from "./Timeouts.ts"

const withinLease = <A, E>(call: () => Effect.Effect<A, E>) => bounded(call, (leaseTtl) => leaseTtl)

/** For a reader that a person waits for: its reads of heads and workers fail at once in an outage, and after a lease of silence. */
export const withBoundedReads = (store: SwarmStore): SwarmStore => ({
  ...store,
  now: withinLease(() => store.now),
  workers: withinLease(() => store.workers),
  signatures: withinLease(() => store.signatures),
  head: (key) => withinLease(() => store.head(key)),
  list: (query) => withinLease(() => store.list(query))
})
