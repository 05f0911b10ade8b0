export * as BudgetStore from "./ports/BudgetStore.ts"
export * as MemoryStore from "./ports/MemoryStore.ts"
export * as Model from "./ports/Model.ts"
export * as SwarmStore from "./ports/SwarmStore.ts"

export * from "./domain/ModelErrors.ts"
export * from "./domain/RunErrors.ts"
export type { RunKey, RunRef, RunStatus } from "./domain/Run.ts"
