export { callModel, type ModelWrapper, wrapModel } from "./client/PromiseModels.ts"
export { createClient, createSwarm } from "./client/Promises.ts"
export type { Client, Handle, Swarm } from "./client/PromiseTypes.ts"
export type { SwarmOrColony } from "./client/Resources.ts"
