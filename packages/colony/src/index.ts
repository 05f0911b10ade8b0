export * as Colony from "./Colony.ts"
export * as ColonyState from "./ColonyState.ts"
