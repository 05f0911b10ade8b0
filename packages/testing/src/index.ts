export * as ScriptedModel from "./ScriptedModel.ts"
export * as StoreSuite from "./StoreSuite.ts"
