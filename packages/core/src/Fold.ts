import type { AnyEvent } from "./domain/Event.ts"
import type { Facet } from "./machine/Facets.ts"
import * as Machine from "./machine/Machine.ts"
import type { Run } from "./machine/RunView.ts"

export type { Entry as ConversationEntry } from "./domain/Attempt.ts"
export type { Budget, Call, Task } from "./machine/RunView.ts"
export type { Run }

export interface Fold {
  readonly run: Run
  /** Takes the run's next event. */
  readonly apply: (event: AnyEvent) => void
}

/** Folds a run's events with the engine's own machine. It does no I/O, so it also works in a browser. */
export const make = (runId: string, facets: ReadonlyArray<Facet> = []): Fold => {
  const state = Machine.initial(runId, facets)
  return { run: state.view, apply: (event) => Machine.apply(state, event) }
}
