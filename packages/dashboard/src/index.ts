export * as Api from "./Api.ts"
export * as Dashboard from "./Dashboard.ts"
