export * as GroupCommit from "./GroupCommit.ts"
export * as SqlQueries from "./SqlQueries.ts"
export * as SqlRows from "./SqlRows.ts"
export * as SqlVersion from "./SqlVersion.ts"
