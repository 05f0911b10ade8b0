import type { Tool } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { InvalidMcpOptions, McpUnavailable } from "./mcp/Errors.ts"
import { checkHttp, checkStdio, type HttpOptions, type StdioOptions } from "./mcp/Options.ts"

export type { HttpOptions, Options, StdioOptions } from "./mcp/Options.ts"

/** A server's tools by name, for an agent's `tools`. */
export type Tools = Readonly<Record<string, Tool.Tool<Record<string, unknown>, Tool.Content>>>

const load = Effect.promise(() => Promise.all([import("./mcp/Tools.ts"), import("./mcp/Servers.ts")]))

/** Starts an MCP server as a child process, and gives its tools. The process ends with the scope. */
export const stdio = (options: StdioOptions): Effect.Effect<Tools, InvalidMcpOptions | McpUnavailable, Scope.Scope> =>
  Effect.flatMap(Effect.zipRight(checkStdio(options), load), ([{ toolsOf }, servers]) =>
    toolsOf(servers.stdio(options), options)
  )

/** Connects to an MCP server over streamable HTTP, and gives its tools. The session ends with the scope. */
export const http = (options: HttpOptions): Effect.Effect<Tools, InvalidMcpOptions | McpUnavailable, Scope.Scope> =>
  Effect.flatMap(Effect.zipRight(checkHttp(options), load), ([{ toolsOf }, servers]) =>
    toolsOf(servers.http(options), options)
  )
