import * as Schema from "effect/Schema"

const message = Schema.String

/** The options for an MCP server are wrong, or don't fit the tools that it offers. */
export class InvalidMcpOptions extends Schema.TaggedError<InvalidMcpOptions>()("InvalidMcpOptions", { message }) {}

/** An MCP server can't be started or reached, refused a request, or went away. */
export class McpUnavailable extends Schema.TaggedError<McpUnavailable>()("McpUnavailable", { message }) {}

/** An MCP server answered a call with more than can be read. */
export class McpResultTooLarge extends Schema.TaggedError<McpResultTooLarge>()("McpResultTooLarge", { message }) {}

/** An MCP server answered a call with an error. */
export class McpToolFailed extends Schema.TaggedError<McpToolFailed>()("McpToolFailed", { message }) {}
