export * as Api from "./Api.ts"
