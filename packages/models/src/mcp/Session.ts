import * as Mcp from "@modelcontextprotocol/client"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as ExecutionStrategy from "effect/ExecutionStrategy"
import * as Exit from "effect/Exit"
import * as Scope from "effect/Scope"
import type { TooLarge } from "../Limits.ts"
import { floodOf, statusOf, unavailable } from "./Failures.ts"
import type { Server } from "./Servers.ts"

export interface Session {
  readonly client: Mcp.Client
  readonly close: Effect.Effect<void>
  /** The server has forgotten it. */
  expired: boolean
  /** What it was closed for, if the server sent too much. */
  flood: TooLarge | undefined
}

/** The SDK always sets a timer of its own. This is the longest that Node allows. */
export const timeout = 2 ** 31 - 1

const promised = <A>(run: (signal: AbortSignal) => Promise<A>) =>
  Effect.tryPromise({ try: run, catch: (cause) => ({ cause }) })

const within = <A>(server: Server, limit: Duration.DurationInput, step: Effect.Effect<A, { cause: unknown }>) =>
  step.pipe(
    Effect.interruptible,
    Effect.timeoutFail({ duration: limit, onTimeout: () => ({ cause: `no answer within ${Duration.format(limit)}` }) }),
    Effect.mapError(({ cause }) => unavailable(server, "can't be used", cause))
  )

/** Runs a step of connecting, within the limit. */
export const attempt = <A>(server: Server, limit: Duration.DurationInput, run: () => Promise<A>) =>
  within(server, limit, promised(run))

const start = Effect.fnUntraced(function* (
  server: Server,
  parent: Scope.Scope,
  versionNegotiation: Mcp.VersionNegotiationOptions
) {
  const scope = yield* Scope.fork(parent, ExecutionStrategy.sequential)
  const close = Scope.close(scope, Exit.void)
  const client = new Mcp.Client({ name: "effect-swarm", version: "1" }, { versionNegotiation })
  const session: Session = { client, close, expired: false, flood: undefined }
  const transport = server.transport((flood) => (session.flood = flood))
  yield* Scope.addFinalizer(
    scope,
    Effect.promise(() => transport.close())
  )
  if ("terminateSession" in transport) {
    yield* Scope.addFinalizer(scope, Effect.ignore(attempt(server, "2 seconds", () => transport.terminateSession())))
  }
  yield* promised(() => client.connect(transport, { timeout })).pipe(
    Effect.mapError((error) => (session.flood ? { cause: floodOf(session.flood) } : error)),
    Effect.onError(() => close)
  )
  return session
})

/**
 * Opens a session in the newest protocol version that the server speaks. The SDK asks with `server/discover`, and goes
 * on to the older handshake if the server doesn't know that, or is a process and stays silent.
 */
export const open = (server: Server, limit: Duration.DurationInput, scope: Scope.Scope) => {
  const timeoutMs = server.mayIgnoreRequests ? Math.min(Duration.toMillis(limit) / 10, timeout) : timeout
  const negotiated = Effect.catchAll(start(server, scope, { mode: "auto", probe: { timeoutMs } }), ({ cause }) => {
    // Either a current server was only slow to start, or an older one failed or exited at the question.
    const isCurrent = cause instanceof Mcp.UnsupportedProtocolVersionError
    return start(server, scope, { mode: isCurrent ? "auto" : "legacy" })
  })
  return within(server, limit, negotiated)
}

/** Whether the server refuses even a request that asks for nothing. */
const refusesAll = ({ client }: Session, limit: Duration.DurationInput) =>
  promised<unknown>((signal) =>
    client.getProtocolEra() === "modern" ? client.discover({ signal, timeout }) : client.ping({ signal, timeout })
  ).pipe(
    Effect.match({ onSuccess: () => false, onFailure: ({ cause }) => [400, 404].includes(statusOf(cause)) }),
    Effect.timeoutTo({ duration: limit, onSuccess: (refuses) => refuses, onTimeout: () => false })
  )

// Servers give these no code of their own.
const aboutSession = /session|not initiali[sz]ed|protocol.version/i

/**
 * Marks the session expired if a call's error shows that the server has forgotten it, and tells whether the call surely
 * didn't run. The specification's answer is 404. Many servers say 400, which a call that ran can get too.
 */
export const wasForgotten = Effect.fnUntraced(function* (
  session: Session,
  limit: Duration.DurationInput,
  error: unknown
) {
  if (!(error instanceof Mcp.SdkHttpError)) return false
  const isNotFound = error.status === 404 && session.client.transport?.sessionId !== undefined
  if (!isNotFound && !(error.status === 400 && (yield* refusesAll(session, limit)))) return false
  session.expired = true
  return isNotFound || aboutSession.test(error.message)
})
