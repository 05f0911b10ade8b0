import * as Context from "effect/Context"
import * as Layer from "effect/Layer"
import { BudgetStore } from "./BudgetStore.ts"
import * as MemoryBudgets from "./MemoryBudgets.ts"
import * as MemoryRuns from "./MemoryRuns.ts"
import { SwarmStore } from "./SwarmStore.ts"

/** Keeps runs and budgets in this process, for tests and throwaway work. Each build of the layer starts empty. */
export const layer: Layer.Layer<SwarmStore | BudgetStore> = Layer.syncContext(() =>
  Context.make(SwarmStore, MemoryRuns.make()).pipe(Context.add(BudgetStore, MemoryBudgets.make()))
)
