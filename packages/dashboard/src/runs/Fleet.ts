import * as Effect from "effect/Effect"
import type { FleetStatus } from "../contract/Fleet.ts"
import { scopesOf } from "../server/Caller.ts"
import type { Backend } from "./Backend.ts"

/** What waits in the scopes that the caller may see. The store is asked about no others. */
export const status = Effect.fnUntraced(function* (
  { statusIn }: Backend,
  { limit = 100, scope }: { readonly scope?: string; readonly limit?: number | undefined }
) {
  const { due, limits, queues } = yield* statusIn(yield* scopesOf(scope))
  const past = ({ length }: ReadonlyArray<unknown>) => Math.max(0, length - limit)
  const reply: FleetStatus = {
    due: due.slice(0, limit),
    limits: limits.slice(0, limit),
    queues: queues.slice(0, limit),
    omitted: { due: past(due), limits: past(limits), queues: past(queues) }
  }
  return reply
})
