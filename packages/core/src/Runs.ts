import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Arguments from "./client/Arguments.ts"
import { runsOf } from "./client/Requests.ts"
import type * as Types from "./client/Types.ts"
import type { InvalidInput } from "./domain/RunErrors.ts"
import * as Scheduler from "./scheduler/Scheduler.ts"
import { timingOf } from "./services/Outages.ts"
import type { Facet } from "./machine/Facets.ts"
import type { SwarmStore } from "./ports/SwarmStore.ts"
import type { TimingOptions } from "./definition/Options.ts"

export type {
  ApprovalsOptions,
  Edit,
  ForkError,
  ForkOptions,
  InboxItem,
  ListOptions,
  LookupError,
  Outcome,
  PageOptions,
  PruneOptions,
  RemoveError,
  RequestOptions,
  RerunOptions,
  Scoped
} from "./client/Types.ts"
export type { Answers, Approval, BudgetRaise, CallResult } from "./client/Answers.ts"
export type { EventOptions, WaitError } from "./client/Waiting.ts"
export type { SendError } from "./client/Delivery.ts"

// What the texts in a store's head say, for code that reads a `SwarmStore` itself.
export { summaryOf } from "./services/Heads.ts"
export { signatureOf } from "./services/Events.ts"

export interface Runs extends Types.Runs {}

/** Reads and steers the runs of any definition, with only their store. Values stay in their stored form. */
export const Runs = Context.GenericTag<Runs>("@effect-swarm/core/Runs")

export const layer = ({
  facets,
  ...options
}: Pick<TimingOptions, "leaseTtl" | "pollInterval"> & {
  /** A run with an added facet that is not among these can be read, but its requests wait for a driver that has it. */
  readonly facets?: ReadonlyArray<Facet> | undefined
} = {}): Layer.Layer<Runs, InvalidInput, SwarmStore> =>
  Layer.scoped(
    Runs,
    Effect.gen(function* () {
      yield* Arguments.timing(options)
      return runsOf({ scheduler: yield* Scheduler.make(timingOf(options), facets), program: undefined })
    })
  )
