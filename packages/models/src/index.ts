export * as Models from "./Models.ts"

export { InvalidModel } from "./options.ts"
