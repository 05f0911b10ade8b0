import { PermitStore, type RunEvent, Runs, type RunStatus, type Spend, SwarmStore } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import * as Schedule from "effect/Schedule"
import * as Stream from "effect/Stream"
import type { Entry, Ledger } from "./Ledger.ts"
import { digestOf } from "./Witness.ts"
import { type Order, plainOrder } from "./Workload.ts"

/** A run as the store has it. One that is missing or damaged has no events, and says why in its status. */
export interface Journal {
  /** A child, a schedule and a tick's run have an empty one. */
  readonly order: Order
  readonly status: RunStatus | "RunNotFound" | "RunDamaged"
  /** The head's. */
  readonly sequence: number
  readonly events: ReadonlyArray<RunEvent>
  readonly digests: ReadonlyArray<string>
}

export interface Evidence {
  readonly journals: ReadonlyArray<Journal>
  readonly ledger: ReadonlyArray<Entry>
  /** What the store says that each shared budget has used. */
  readonly accounts: Readonly<Record<string, Spend>>
  /** The limits and the queues that the store says are still in use. */
  readonly keys: ReadonlyArray<PermitStore.KeyUse>
  readonly queues: ReadonlyArray<SwarmStore.QueueUse>
}

/** Yields what is wrong with one run, given the ledger's entries about it. */
export type RunCheck = (journal: Journal, entries: ReadonlyArray<Entry>) => Iterable<string>

export const ofType = <Type extends RunEvent["type"]>(events: ReadonlyArray<RunEvent>, ...types: Array<Type>) =>
  events.filter((event): event is Extract<RunEvent, { type: Type }> => types.some((type) => type === event.type))

/** The runs that the engine stored by itself, and the schedule. */
export const unordered = (query: Pick<SwarmStore.ListQuery, "attention" | "kind"> = {}) =>
  Effect.map(
    Effect.flatMap(SwarmStore.SwarmStore, (store) => store.list({ limit: 100_000, ...query })),
    (heads) => heads.filter(({ runId }) => !runId.startsWith("run-"))
  )

const journalOf = (order: Order) =>
  Effect.gen(function* () {
    const [runs, store] = yield* Effect.all([Runs.Runs, SwarmStore.SwarmStore])
    const key = { scope: order.scope, runId: order.runId }
    const head = yield* store.head(key)
    // No call but the store's own reads a schedule's events.
    const isSchedule = head.kind === "schedule"
    const events = isSchedule ? [] : [...(yield* Stream.runCollect(runs.events(key, { follow: false, bodies: true })))]
    const digests: Array<string> = []
    while (true) {
      const after = digests.length
      const page = yield* store.events(head, after, 1000)
      if (page.length === 0) return { order, status: head.status, sequence: head.sequence, events, digests }
      const bodies = yield* store.bodies(
        head,
        page.map((_, index) => after + index + 1)
      )
      if (isSchedule) events.push(...page.map((data, index) => ({ ...JSON.parse(data), sequence: after + index + 1 })))
      digests.push(...page.map((data, index) => digestOf({ data, body: bodies[index] })))
    }
  }).pipe(
    Effect.catchIf(
      (error) => error._tag === "RunNotFound" || error._tag === "RunDamaged",
      ({ _tag }) => Effect.succeed<Journal>({ order, status: _tag, sequence: 0, events: [], digests: [] })
    )
  )

const keysInUse = Effect.flatMap(PermitStore.PermitStore, (permits) => permits.keys())

/** A dead worker's permits take a lease to run out. */
export const untilUnused = Effect.repeat(keysInUse, {
  until: ({ length }) => length === 0,
  schedule: Schedule.spaced(100)
})

/** Nothing may write meanwhile. */
export const gather = (orders: ReadonlyArray<Order>, ledger: Ledger) =>
  Effect.gen(function* () {
    const [runs, store] = yield* Effect.all([Runs.Runs, SwarmStore.SwarmStore])
    const keys = new Set(orders.flatMap(({ admission }) => admission.map(({ key }) => key)))
    const accounts = yield* Effect.all(Object.fromEntries([...keys].map((key) => [key, runs.readBudget({ key })])))
    const others = [...(yield* unordered()), ...(yield* unordered({ kind: "schedule" }))]
    const all = [...orders, ...others.map(({ runId, scope }) => ({ ...plainOrder(runId), scope }))]
    const evidence: Evidence = {
      journals: yield* Effect.forEach(all, journalOf),
      ledger: ledger.read(),
      accounts,
      keys: yield* keysInUse,
      queues: yield* store.queues()
    }
    return evidence
  })
