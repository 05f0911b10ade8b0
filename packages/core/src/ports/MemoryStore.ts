import * as Context from "effect/Context"
import * as Layer from "effect/Layer"
import { BudgetStore } from "./BudgetStore.ts"
import * as memoryBudgets from "./memoryBudgets.ts"
import * as memoryRuns from "./memoryRuns.ts"
import { SwarmStore } from "./SwarmStore.ts"

/** Keeps runs and budgets in this process, for tests and throwaway work. Each build of the layer starts empty. */
export const layer: Layer.Layer<SwarmStore | BudgetStore> = Layer.syncContext(() =>
  Context.make(SwarmStore, memoryRuns.make()).pipe(Context.add(BudgetStore, memoryBudgets.make()))
)
