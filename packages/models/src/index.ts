export * as McpTools from "./McpTools.ts"
export * as Models from "./Models.ts"
export * as Toolkits from "./Toolkits.ts"

export { InvalidMcpOptions, McpUnavailable } from "./mcp/errors.ts"
export { InvalidModel } from "./options.ts"
