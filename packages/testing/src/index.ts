export * as Invariants from "./Invariants.ts"
export * as ScriptedModel from "./ScriptedModel.ts"
export * as Simulator from "./Simulator.ts"
export * as StoreSuite from "./StoreSuite.ts"
