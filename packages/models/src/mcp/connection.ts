import { Client } from "@modelcontextprotocol/sdk/client/index.js"
import { StreamableHTTPError } from "@modelcontextprotocol/sdk/client/streamableHttp.js"
import type { Transport } from "@modelcontextprotocol/sdk/shared/transport.js"
import * as Mcp from "@modelcontextprotocol/sdk/types.js"
import * as Data from "effect/Data"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as ExecutionStrategy from "effect/ExecutionStrategy"
import * as Exit from "effect/Exit"
import * as Scope from "effect/Scope"
import * as SynchronizedRef from "effect/SynchronizedRef"
import { redact, scrub, transportFault } from "../faults.ts"
import { McpToolFailed, McpUnavailable } from "./errors.ts"
import type { Server } from "./servers.ts"

/** A call was sent and never answered, so it may have taken effect. */
export class ReplyLost extends Data.TaggedError("ReplyLost")<{ readonly error: McpUnavailable }> {}

interface Session {
  readonly client: Client
  readonly close: Effect.Effect<void>
  /** The server has forgotten it. */
  expired: boolean
}

/** The SDK always sets a timer of its own. This is the longest that Node allows. */
const timeout = 2 ** 31 - 1

const statusOf = (error: unknown) => (error instanceof StreamableHTTPError ? (error.code ?? 0) : 0)

const unavailable = (server: Server, what: string, error: unknown) => {
  const status = statusOf(error) > 0 ? `${statusOf(error)}: ` : ""
  const detail = scrub(transportFault(error).detail, server.secrets)
  return new McpUnavailable({ message: `${server.label} ${what} (${status}${detail}). ${server.remedy}` })
}

/** Runs a step of connecting, within the limit. */
const attempt = <A>(server: Server, limit: Duration.DurationInput, run: () => Promise<A>) =>
  Effect.tryPromise({ try: run, catch: (error) => unavailable(server, "can't be used", error) }).pipe(
    Effect.interruptible,
    Effect.timeoutFail({
      duration: limit,
      onTimeout: () => unavailable(server, "can't be used", `no answer within ${Duration.format(limit)}`)
    })
  )

const open = Effect.fnUntraced(function* (server: Server, limit: Duration.DurationInput, parent: Scope.Scope) {
  const scope = yield* Scope.fork(parent, ExecutionStrategy.sequential)
  const close = Scope.close(scope, Exit.void)
  const client = new Client({ name: "effect-swarm", version: "1" })
  const transport = server.transport()
  yield* Scope.addFinalizer(
    scope,
    Effect.promise(() => transport.close())
  )
  if ("terminateSession" in transport) {
    yield* Scope.addFinalizer(scope, Effect.ignore(attempt(server, "2 seconds", () => transport.terminateSession())))
  }
  // The SDK's HTTP transport doesn't fit the SDK's own interface under exactOptionalPropertyTypes.
  yield* attempt(server, limit, () => client.connect(transport as Transport, { timeout })).pipe(
    Effect.onError(() => close)
  )
  const session: Session = { client, close, expired: false }
  return session
})

const listTools = async (client: Client) => {
  const tools: Array<Mcp.Tool> = []
  if (!client.getServerCapabilities()?.tools) return tools
  let cursor: string | undefined
  do {
    const params = cursor === undefined ? {} : { cursor }
    const page = await client.request({ method: "tools/list", params }, Mcp.ListToolsResultSchema, { timeout })
    tools.push(...page.tools)
    cursor = page.nextCursor
  } while (cursor)
  return tools
}

const failureOf = (server: Server, { client }: Session, error: unknown) => {
  // The SDK reports a closed connection as an McpError too.
  if (error instanceof Mcp.McpError && client.transport) {
    return new McpToolFailed({ message: redact(error.message, server.secrets) })
  }
  const refused = statusOf(error) >= 300 && statusOf(error) < 500
  return refused || transportFault(error)._tag !== "Lost"
    ? unavailable(server, "did not take the call", error)
    : new ReplyLost({ error: unavailable(server, "gave no usable reply", error) })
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
      const message = `${server.label} was closed with its scope. Keep the scope open while agents use its tools.`
      return Effect.fail(new McpUnavailable({ message }))
    }
    if (session.client.transport && !session.expired) return Effect.succeed(session)
    // Calls in flight on the old session get time to learn that they were refused.
    const retire = Effect.forkIn(Effect.interruptible(Effect.delay(session.close, limit)), scope)
    return Effect.zipLeft(open(server, limit, scope), retire)
  })

  type Failure = McpToolFailed | McpUnavailable | ReplyLost
  const call = (params: Mcp.CallToolRequest["params"], again = true): Effect.Effect<Mcp.CallToolResult, Failure> =>
    Effect.flatMap(current, (session) =>
      Effect.tryPromise((signal) =>
        session.client.request({ method: "tools/call", params }, Mcp.CallToolResultSchema, { signal, timeout })
      ).pipe(
        Effect.catchAll(({ error }) => {
          const forgotten = statusOf(error) === 404 && session.client.transport?.sessionId !== undefined
          session.expired ||= forgotten
          return forgotten && again ? call(params, false) : Effect.fail(failureOf(server, session, error))
        })
      )
    )

  return { tools, call }
})
