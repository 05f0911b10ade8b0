export * as Rounds from "./Rounds.ts"
export * as Team from "./Team.ts"
export type { Spawning, Tasks } from "./Shared.ts"
