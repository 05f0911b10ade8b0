import type { StoreError } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import { Socket } from "node:net"
import { Pool } from "pg"
import { ignore } from "./Connections.ts"
import { endpointOf } from "./tls/Endpoint.ts"

/** Without a limit, a connection that the network dropped in silence would keep its place in the pool for good. */
const boundedSocket = (seconds: number) => () => {
  const socket = new Socket()
  return socket.setTimeout(seconds * 1000, () => socket.destroy(new Error(`the server sent nothing for ${seconds} s`)))
}

export const openPool = (url: string, max = 10, silentSeconds = 60): Effect.Effect<Pool, StoreError, Scope> => {
  const settings = {
    connectionTimeoutMillis: 10_000,
    application_name: "effect-swarm",
    stream: boundedSocket(silentSeconds),
    max
  }
  return Effect.acquireRelease(
    Effect.suspend(() => endpointOf(url)).pipe(
      Effect.map((endpoint) => new Pool({ ...settings, ...endpoint }).on("error", ignore))
    ),
    (pool) => Effect.promise(() => pool.end()).pipe(Effect.interruptible, Effect.timeoutOption("1 second"))
  )
}
