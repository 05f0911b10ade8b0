import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Schedule from "effect/Schedule"
import type * as Scope from "effect/Scope"
import * as Connection from "./Connection.ts"
import * as IoRedis from "./IoRedis.ts"
import * as NodeRedis from "./NodeRedis.ts"

export type Client = IoRedis.IoRedisClient | NodeRedis.NodeRedisClient | NodeRedis.NodeRedisCluster

/** An application may hand over a client that it has only just told to connect. */
const whileConnecting = (client: Client, timeout: number) => {
  const isConnecting = () =>
    "status" in client ? client.status.startsWith("connect") : client.isOpen && !client.isReady
  const checks = Schedule.spaced(10).pipe(Schedule.upTo(timeout), Schedule.whileInput(isConnecting))
  return Effect.withClock(Effect.repeat(Effect.void, checks), Clock.make())
}

/** Uses a client without changing its settings or ever closing it. */
export const borrow = (client: Client, timeout: number): Effect.Effect<Connection.Connection, never, Scope.Scope> =>
  Connection.make(
    { label: "Redis", isBorrowed: true },
    "status" in client
      ? Effect.zipLeft(IoRedis.linkTo(client), whileConnecting(client, timeout))
      : NodeRedis.linkTo(client, whileConnecting(client, timeout), timeout)
  )
