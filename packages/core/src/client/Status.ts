// What waits in the fleet, and for what.
import * as Effect from "effect/Effect"
import { limitIn } from "../domain/RateLimit.ts"
import type { KeyUse } from "../ports/PermitStore.ts"
import { byText } from "../ports/SortedSet.ts"
import { type DueRuns, type QueueUse, SwarmStore } from "../ports/SwarmStore.ts"
import { rideOut } from "../services/Outages.ts"
import { Permits } from "../services/Permits.ts"
import * as Arguments from "./Arguments.ts"
import type { FleetStatus, LimitStatus, QueueStatus, StatusOptions } from "./StatusTypes.ts"

const sum = <A>(items: ReadonlyArray<A>, count: (item: A) => number) =>
  items.reduce((total, item) => total + count(item), 0)

/** Each key's uses, with the scope that has most waiting first. */
const byKey = <Use extends KeyUse | QueueUse>(uses: ReadonlyArray<Use>, waiting: (use: Use) => number) => {
  const groups = new Map<string, Array<Use>>()
  for (const use of uses.toSorted((a, b) => waiting(b) - waiting(a) || byText(a.scope, b.scope)))
    if (!groups.get(use.key)?.push(use)) groups.set(use.key, [use])
  return [...groups]
}

/** One row for a limit's places and its rate. Whoever holds both counts once. */
const joined = (uses: ReadonlyArray<KeyUse>) => {
  const rows = new Map<string, KeyUse>()
  for (const use of uses.toSorted((a, b) => Number(limitIn(a.key).isRate) - Number(limitIn(b.key).isRate))) {
    const { key } = limitIn(use.key)
    const name = JSON.stringify([key, use.scope])
    const { heldBackFor = 0, holders = use.holders, waiters = 0 } = rows.get(name) ?? {}
    const waits = { waiters: waiters + use.waiters, heldBackFor: Math.max(heldBackFor, use.heldBackFor) }
    rows.set(name, { key, scope: use.scope, holders, ...waits })
  }
  return [...rows.values()]
}

const limitsOf = (uses: ReadonlyArray<KeyUse>) =>
  byKey(joined(uses), ({ waiters }) => waiters)
    .map(([key, own]): LimitStatus => ({
      key,
      holders: sum(own, ({ holders }) => holders),
      waiters: sum(own, ({ waiters }) => waiters),
      heldBackFor: own[0]?.heldBackFor ?? 0,
      scopes: own.map(({ holders, scope, waiters }) => ({ scope, holders, waiters }))
    }))
    .toSorted((a, b) => b.waiters - a.waiters || b.holders - a.holders || byText(a.key, b.key))

const queuesOf = (uses: ReadonlyArray<QueueUse>) =>
  byKey(uses, ({ waiting }) => waiting)
    .map(([key, own]): QueueStatus => ({
      key,
      admitted: sum(own, ({ admitted }) => admitted),
      waiting: sum(own, ({ waiting }) => waiting),
      scopes: own.map(({ admitted, scope, waiting }) => ({ scope, admitted, waiting }))
    }))
    .toSorted((a, b) => b.waiting - a.waiting || b.admitted - a.admitted || byText(a.key, b.key))

const oldestFirst = (a: DueRuns, b: DueRuns) =>
  b.oldestAge - a.oldestAge || byText(a.scope, b.scope) || byText(a.definition, b.definition)

/** That of these scopes, or of all. */
export const statusIn = Effect.fnUntraced(function* (
  store: SwarmStore,
  permits: Pick<Permits, "keys">,
  scopes: ReadonlyArray<string> | undefined
) {
  const [due, keys, queues] = yield* Effect.all(
    [rideOut(() => store.dueRuns(scopes)), permits.keys(scopes), rideOut(() => store.queues(scopes))],
    { concurrency: "unbounded" }
  )
  const found: FleetStatus = { due: due.toSorted(oldestFirst), limits: limitsOf(keys), queues: queuesOf(queues) }
  return found
})

export const status = Effect.fnUntraced(function* (options?: StatusOptions) {
  const { scope } = yield* Arguments.status(options)
  return yield* statusIn(yield* SwarmStore, yield* Permits, scope === undefined ? undefined : [scope])
})
