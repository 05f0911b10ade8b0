import { TlsFault } from "@effect-swarm/store-connection"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import type * as Scope from "effect/Scope"
import type { Redis } from "ioredis"
import { errorMonitor, type EventEmitter } from "node:events"
import { isIP } from "node:net"
import { checkServerIdentity } from "node:tls"

/**
 * Has a client that is yet to connect, and its duplicates, send a name as SNI, which may never be an address. A
 * cluster's node that is known by its address is sent `clusterHost`, and its certificate may have either.
 */
export const sendName = ({ options }: Redis, clusterHost?: string): void => {
  const { host = "", tls } = options
  const name = [host, clusterHost].find((each) => each && isIP(each) === 0)?.replace(/\.$/, "")
  if (!tls || name === undefined) return
  options.tls = {
    ...(Predicate.isRecord(tls) && tls),
    servername: name,
    checkServerIdentity: (_, certificate) =>
      checkServerIdentity(name, certificate) && checkServerIdentity(host, certificate)
  }
}

/** ioredis copies the methods of EventEmitter, and doesn't extend it. */
const isEmitter = (client: object): client is EventEmitter => "on" in client && "off" in client

/** Keeps the TLS failure of a client's latest try to connect. A monitor leaves the client's errors as unhandled as they were. */
export const watchTls = (client: object): Effect.Effect<() => unknown, never, Scope.Scope> =>
  Effect.gen(function* () {
    let failure: unknown
    const clear = () => (failure = undefined)
    const note = (error: unknown) => {
      // Errors without a code are the client's own, and follow from the socket's.
      if (Predicate.hasProperty(error, "code")) failure = TlsFault.of(error) && error
    }
    const listeners = [
      [errorMonitor, note],
      ["node error", note],
      ["ready", clear]
    ] as const
    if (isEmitter(client)) {
      for (const [event, listener] of listeners) client.on(event, listener)
      yield* Effect.addFinalizer(() =>
        Effect.sync(() => listeners.forEach(([event, listener]) => client.off(event, listener)))
      )
    }
    return () => failure
  })
