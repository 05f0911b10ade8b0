import { hold } from "@effect-swarm/core/internal"
import * as Effect from "effect/Effect"
import { InvalidMcpOptions } from "./mcp/Errors.ts"
import { http, type HttpOptions, stdio, type StdioOptions, type Tools } from "./McpTools.ts"

export interface McpConnection {
  /** The server's tools by name, for an agent's `tools`. */
  readonly tools: Tools
  /** Ends the process or the session. Close the swarms that use the tools first. */
  readonly close: () => Promise<void>
}

/**
 * Starts an MCP server by its `command`, or connects to one at a `url`. It rejects with `InvalidMcpOptions` or
 * `McpUnavailable`, and then leaves nothing running.
 */
export const connectMcp = async (options: StdioOptions | HttpOptions): Promise<McpConnection> => {
  if (["command", "url"].filter((name) => name in Object(options)).length !== 1)
    throw new InvalidMcpOptions({ message: "Bad MCP options: give either a command or a url." })
  return hold(Effect.map("url" in options ? http(options) : stdio(options), (tools) => ({ tools })))
}
