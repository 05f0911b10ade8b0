import { formatCount } from "@effect-swarm/core/internal"
import type * as Mcp from "@modelcontextprotocol/client"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as SynchronizedRef from "effect/SynchronizedRef"
import { limits } from "../Limits.ts"
import { McpUnavailable } from "./Errors.ts"
import { type Failure, failureOf } from "./Failures.ts"
import type { Server } from "./Servers.ts"
import { attempt, open, timeout, wasForgotten } from "./Session.ts"

/** The SDK's `listTools` would gather every page before their size could be checked. */
const listTools = async (client: Mcp.Client) => {
  const tools: Array<Mcp.Tool> = []
  if (!client.getServerCapabilities()?.tools) return tools
  let [pages, bytes] = [0, 0]
  let cursor: string | undefined
  do {
    const params = cursor === undefined ? {} : { cursor }
    const page = await client.request({ method: "tools/list", params }, { timeout })
    bytes += Buffer.byteLength(JSON.stringify(page.tools))
    const sizes = [
      [tools.length + page.tools.length, limits.tools, "tools"],
      [++pages, limits.toolPages, "pages"],
      [bytes, limits.messageBytes, "bytes"]
    ] as const
    for (const [size, limit, unit] of sizes) {
      if (size > limit)
        throw new Error(
          `its list of tools has at least ${formatCount(size)} ${unit}, and the limit is ${formatCount(limit)}`
        )
    }
    tools.push(...page.tools)
    cursor = page.nextCursor
  } while (cursor)
  return tools
}

/** Connects for the scope. A later call starts again a server that died, or a session that it forgot. */
export const connect = Effect.fnUntraced(function* (server: Server, limit: Duration.DurationInput) {
  const scope = yield* Effect.scope
  const first = yield* open(server, limit, scope)
  const tools = yield* Effect.onError(
    attempt(server, limit, () => listTools(first.client)),
    () => first.close
  )
  const latest = yield* SynchronizedRef.make(first)
  let closed = false
  yield* Effect.addFinalizer(() => Effect.sync(() => (closed = true)))

  const current = SynchronizedRef.updateAndGetEffect(latest, (session) => {
    if (closed) {
      const message = `${server.label} was closed. Keep its scope or connection open while agents use its tools.`
      return Effect.fail(new McpUnavailable({ message }))
    }
    if (session.client.transport && !session.expired && !session.flood) return Effect.succeed(session)
    // Calls in flight on the old session get time to learn that they were refused.
    const retire = Effect.forkIn(Effect.interruptible(Effect.delay(session.close, limit)), scope)
    return Effect.zipLeft(open(server, limit, scope), retire)
  })

  const call = (
    tool: Mcp.Tool,
    args: Record<string, unknown>,
    again = true
  ): Effect.Effect<Mcp.CallToolResult, Failure> =>
    Effect.flatMap(current, (session) => {
      const { inputSchema, name } = tool
      // The input schema says which arguments go in headers too. With the output schema, the SDK would fail a call that ran.
      const toolDefinition = { name, inputSchema }
      return Effect.tryPromise((signal) =>
        session.client.callTool({ name, arguments: args }, { signal, timeout, toolDefinition })
      ).pipe(
        Effect.catchAll(({ error }) =>
          Effect.flatMap(wasForgotten(session, limit, error), (forgotten) =>
            forgotten && again ? call(tool, args, false) : Effect.fail(failureOf(server, session.flood, error))
          )
        )
      )
    })

  return { tools, call }
})
