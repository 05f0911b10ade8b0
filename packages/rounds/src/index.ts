export * as Rounds from "./Rounds.ts"
export * as Team from "./Team.ts"
export type { Spawning, StepReducer, Tasks } from "./Shared.ts"
