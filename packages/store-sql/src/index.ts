export * as SqlQueries from "./SqlQueries.ts"
export * as SqlRows from "./SqlRows.ts"
