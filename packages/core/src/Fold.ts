import type { AnyEvent } from "./domain/Event.ts"
import type { Facet } from "./domain/Facet.ts"
import type { RunView } from "./domain/RunView.ts"
import * as Machine from "./machine/Machine.ts"

export type { Entry as ConversationEntry } from "./domain/Attempt.ts"
export type { BudgetView as Budget, CallView as Call, RunView as Run, TaskView as Task } from "./domain/RunView.ts"

export interface Fold {
  readonly run: RunView
  /** Takes the run's next event. */
  readonly apply: (event: AnyEvent) => void
}

/** Folds a run's events with the engine's own machine. It does no I/O, so it also works in a browser. */
export const make = (runId: string, facets: ReadonlyArray<Facet> = []): Fold => {
  const state = Machine.initial(runId, facets)
  return { run: state.view, apply: (event) => Machine.apply(state, event) }
}
