export * as Rounds from "./Rounds.ts"
export * as Team from "./Team.ts"
export { InvalidDecision } from "./decisions.ts"
export type { Tasks } from "./shared.ts"
