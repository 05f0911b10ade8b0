export * as McpTools from "./McpTools.ts"
export * as Models from "./Models.ts"
export * as Toolkits from "./Toolkits.ts"

export { InvalidMcpOptions, McpUnavailable } from "./mcp/Errors.ts"
export { InvalidModel } from "./Options.ts"
