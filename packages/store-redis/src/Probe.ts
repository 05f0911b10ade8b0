import { TlsFault } from "@effect-swarm/store-connection"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import type { RedisOptions } from "ioredis"
import { once } from "node:events"
import * as Net from "node:net"
import * as Tls from "node:tls"
import { WrongScheme } from "./Faults.ts"
import { Silence, within } from "./Timeout.ts"

/** The first argument of a socket's event, or its error. */
const outcomeOf = (timeout: number, open: () => Net.Socket, event: string) =>
  Effect.acquireUseRelease(
    Effect.try(open),
    (socket) => within(Math.min(timeout, 2000), () => once(socket, event).then(([first]) => first ?? event)),
    (socket) => Effect.sync(() => socket.on("error", () => {}).destroy())
  ).pipe(Effect.merge)

const isReset = (cause: unknown) => Predicate.hasProperty(cause, "code") && /^(ECONNRESET|EPIPE)$/.test(`${cause.code}`)

/**
 * Redis meets the wrong scheme with silence or a reset, as in an outage, and a reset can overtake its alert about a
 * client certificate. One more connection, which sends no secret, gives the real cause if it is one of these.
 */
export const causeOf = Effect.fnUntraced(function* (
  { host, port = 6379, tls }: RedisOptions,
  cause: unknown,
  timeout: number
) {
  if (tls && cause instanceof Silence) {
    const ping = () => {
      const socket = Net.connect({ host, port })
      socket.write("PING\r\n")
      return socket
    }
    const reply = yield* outcomeOf(timeout, ping, "data")
    return Buffer.isBuffer(reply) && /^[+-][A-Z]/.test(reply.toString())
      ? new WrongScheme("does not speak TLS on this port. Use its TLS port, or redis://.")
      : cause
  }
  if (!isReset(cause)) return cause
  const outcome = yield* outcomeOf(timeout, () => Tls.connect({ host, port, ...tls }), tls ? "data" : "secureConnect")
  const fault = TlsFault.of(outcome)
  if (tls) return fault ? outcome : cause
  const speaksTls = outcome === "secureConnect" || (fault !== undefined && fault.kind !== "notTls")
  return speaksTls ? new WrongScheme("speaks only TLS on this port. Use rediss://.") : cause
})
