import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js"
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js"
import * as Record from "effect/Record"
import * as Redacted from "effect/Redacted"
import { reveal } from "../options.ts"
import type { HttpOptions, StdioOptions } from "./options.ts"

/** How to reach a server, and how to speak of it. */
export interface Server {
  /** It leaves out the arguments and the URL's path, where people put keys. */
  readonly label: string
  readonly remedy: string
  /** What to remove from errors. */
  readonly secrets: ReadonlyArray<string>
  readonly transport: () => StdioClientTransport | StreamableHTTPClientTransport
}

/** Room for the largest result that the engine takes, in base64. */
const maxBufferSize = 32 * 1024 * 1024

export const stdio = ({ args = [], command, cwd = process.cwd(), env = {} }: StdioOptions): Server => {
  const variables = Record.map(env, (value) => (typeof value === "string" ? value : Redacted.value(value)))
  return {
    label: `The MCP server ${JSON.stringify(command)}`,
    remedy: "Check command, args and cwd, and what the server wrote to stderr.",
    secrets: Object.values(env).map(reveal),
    transport: () => new StdioClientTransport({ command, args: [...args], cwd, env: variables, maxBufferSize })
  }
}

export const http = (options: HttpOptions): Server => {
  const url = new URL(options.url)
  const headers = Record.map(options.headers ?? {}, reveal)
  return {
    label: `The MCP server at ${url.origin}`,
    remedy: "Check url and headers, and that the server is running and speaks streamable HTTP.",
    // A header's last word is the token of a scheme such as Bearer.
    secrets: [...Object.values(headers).map((value) => value.replace(/.* /, "")), ...url.searchParams.values()],
    transport: () => new StreamableHTTPClientTransport(url, { requestInit: { headers } })
  }
}
