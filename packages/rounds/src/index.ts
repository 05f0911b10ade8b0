export * as Rounds from "./Rounds.ts"
export * as Team from "./Team.ts"
export { InvalidDecision } from "./Decisions.ts"
export type { Tasks } from "./Shared.ts"
