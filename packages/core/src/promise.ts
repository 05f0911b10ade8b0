export { callModel, type ModelWrapper, wrapModel } from "./client/PromiseModels.ts"
export { createSwarm } from "./client/Promises.ts"
export type { Handle, Swarm } from "./client/PromiseTypes.ts"
export type { SwarmOrColony } from "./client/Resources.ts"
