import { type StandardJsonSchema, Tool, UncertainToolCall } from "@effect-swarm/core"
import { Secrets } from "@effect-swarm/core/internal"
import type * as Mcp from "@modelcontextprotocol/client"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import { scrub } from "../Secrets.ts"
import { misspelt } from "./Arguments.ts"
import { connect } from "./Connection.ts"
import { InvalidMcpOptions, McpToolFailed } from "./Errors.ts"
import type { Options } from "./Options.ts"
import { partsOf } from "./Results.ts"
import type { Server } from "./Servers.ts"

/** The server checks the values, in whichever dialect of JSON Schema it wrote. */
const parametersOf = ({ inputSchema }: Mcp.Tool): StandardJsonSchema<Record<string, unknown>> => ({
  "~standard": {
    validate: (value) => {
      if (!Predicate.isRecord(value)) return { issues: [{ message: "Expected an object" }] }
      const issues = misspelt(inputSchema, value)
      return issues.length > 0 ? { issues } : { value }
    },
    // MCP lets an object schema go without properties, and OpenAI doesn't.
    jsonSchema: { input: () => ({ properties: {}, ...inputSchema }) }
  }
})

/** MCP allows dots and 128 characters, and model providers don't. */
const nameOf = (name: string, prefix = "") => `${prefix}${name}`.replace(/[^\w-]/g, "_").slice(0, 64)

const choose = Effect.fnUntraced(function* (server: Server, all: ReadonlyArray<Mcp.Tool>, { allow, prefix }: Options) {
  const show = (names: ReadonlyArray<string>) => scrub(JSON.stringify(names), server.secrets)
  const offered = all.filter((tool) => tool.execution?.taskSupport !== "required")
  const names = offered.map((tool) => tool.name)
  const missing = allow?.filter((name) => !names.includes(name)) ?? []
  if (missing.length > 0) {
    const message = `${server.label} doesn't offer ${show(missing)}. Choose allow from ${show(names)}.`
    return yield* new InvalidMcpOptions({ message })
  }
  const chosen = new Map<string, Mcp.Tool>()
  for (const tool of offered.filter(({ name }) => allow?.includes(name) ?? true)) {
    const name = nameOf(tool.name, prefix)
    const rival = chosen.get(name)
    if (rival) {
      const message = `The tools ${show([rival.name, tool.name])} would both be named ${name}. Take only one, with allow.`
      return yield* new InvalidMcpOptions({ message })
    }
    chosen.set(name, tool)
  }
  return [...chosen]
})

export const toolsOf = Effect.fnUntraced(function* (server: Server, options: Options) {
  const { call, tools } = yield* connect(server, options.connectTimeout ?? "1 minute")

  const contentOf = (result: Mcp.CallToolResult) => {
    const parts = partsOf(result).map((part) =>
      part.type === "text" ? { ...part, text: Secrets.remover(server.credentials)(part.text) } : part
    )
    if (!result.isError) return Effect.succeed(Tool.content(parts))
    const said = parts.map((part) => (part.type === "text" ? part.text : `[${part.mediaType} left out]`)).join("\n")
    return Effect.fail(new McpToolFailed({ message: Secrets.cleaner(server.secrets)(said) }))
  }

  const warn = (tool: Mcp.Tool, message: string) =>
    Effect.annotateLogs(Effect.logWarning(message), "tool", nameOf(tool.name, options.prefix))

  const adapt = (tool: Mcp.Tool) => {
    const { idempotentHint, readOnlyHint } = tool.annotations ?? {}
    const idempotent = options.trustHints === true && (idempotentHint === true || readOnlyHint === true)
    return Tool.make({
      description: tool.description ?? tool.title ?? tool.name,
      parameters: parametersOf(tool),
      idempotent,
      timeout: options.timeout ?? "1 minute",
      execute: (args) =>
        call(tool, args).pipe(
          Effect.tapErrorTag("McpResultTooLarge", ({ message }) => warn(tool, message)),
          Effect.tapErrorTag("ReplyLost", ({ error }) => warn(tool, error.message)),
          // A plain failure would invite the model to call again.
          Effect.catchTag("ReplyLost", ({ error }) =>
            Effect.fail(idempotent ? error : new UncertainToolCall({ message: error.message }))
          ),
          Effect.flatMap(contentOf)
        )
    })
  }

  return Object.fromEntries((yield* choose(server, tools, options)).map(([name, tool]) => [name, adapt(tool)]))
})
