import { type RunEvent, Runs, type RunStatus, type Spend, SwarmStore } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import type { Entry, Ledger } from "./Ledger.ts"
import { digestOf } from "./Witness.ts"
import { type Order, scope } from "./Workload.ts"

/** A run as the store has it. One that is missing or damaged has no events, and says why in its status. */
export interface Journal {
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
}

const journalOf = (order: Order) =>
  Effect.gen(function* () {
    const [runs, store] = yield* Effect.all([Runs.Runs, SwarmStore.SwarmStore])
    const key = { scope, runId: order.runId }
    const head = yield* store.head(key)
    const events = [...(yield* Stream.runCollect(runs.events(key, { follow: false, bodies: true })))]
    const digests: Array<string> = []
    while (true) {
      const after = digests.length
      const page = yield* store.events(head, after, 1000)
      if (page.length === 0) return { order, status: head.status, sequence: head.sequence, events, digests }
      const bodies = yield* store.bodies(
        head,
        page.map((_, index) => after + index + 1)
      )
      digests.push(...page.map((data, index) => digestOf({ data, body: bodies[index] })))
    }
  }).pipe(
    Effect.catchIf(
      (error) => error._tag === "RunNotFound" || error._tag === "RunDamaged",
      ({ _tag }) => Effect.succeed<Journal>({ order, status: _tag, sequence: 0, events: [], digests: [] })
    )
  )

/** Nothing may write meanwhile. */
export const gather = (orders: ReadonlyArray<Order>, ledger: Ledger) =>
  Effect.gen(function* () {
    const runs = yield* Runs.Runs
    const keys = new Set(orders.flatMap(({ admission }) => admission.map(({ key }) => key)))
    const accounts = yield* Effect.all(Object.fromEntries([...keys].map((key) => [key, runs.readBudget({ key })])))
    const evidence: Evidence = { journals: yield* Effect.forEach(orders, journalOf), ledger: ledger.read(), accounts }
    return evidence
  })
