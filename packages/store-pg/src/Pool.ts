import type { StoreError } from "@effect-swarm/core"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import { Socket } from "node:net"
import { Client, Pool, type PoolConfig } from "pg"
import { ignore } from "./Lending.ts"
import { endpointOf } from "./tls/Endpoint.ts"

/** A pool that can drop the connections that no longer answer. */
export class OwnPool extends Pool {
  readonly #sockets: Set<Socket>
  /** When each connection that is not yet ready was begun, oldest first. */
  readonly #handshakes: Map<Client, number>

  constructor(config: PoolConfig, silentSeconds: number) {
    const [sockets, handshakes] = [new Set<Socket>(), new Map<Client, number>()]
    // Without a limit, a silent connection whose caller never gives up would keep its place in the pool for good.
    const stream = () => {
      const socket = new Socket()
      sockets.add(socket.once("close", () => sockets.delete(socket)))
      const fail = () => socket.destroy(new Error(`the server sent nothing for ${silentSeconds} s`))
      return socket.setTimeout(silentSeconds * 1000, fail)
    }
    class TimedClient extends Client {
      constructor(options?: PoolConfig) {
        super(options)
        handshakes.set(this, performance.now())
        for (const event of ["connect", "end"]) this.once(event, () => handshakes.delete(this))
      }
    }
    super({ ...config, stream, Client: TimedClient })
    this.#sockets = sockets
    this.#handshakes = handshakes
    this.on("error", ignore)
  }

  /** If the pool is full, drops a connection that has been trying for a second, as to a server that is gone. */
  readonly makeRoom = (): void => {
    const [client, since = Infinity] = this.#handshakes.entries().next().value ?? []
    if (!client || this.totalCount < this.options.max || performance.now() - since < 1000) return
    this.#handshakes.delete(client)
    client.connection.stream.destroy()
  }

  /** Gives statements under way a moment, and then leaves no socket to keep the process alive. */
  readonly close: Effect.Effect<void> = Effect.promise(() => this.end()).pipe(
    Effect.interruptible,
    Effect.timeoutOption("500 millis"),
    Effect.withClock(Clock.make()),
    Effect.ensuring(Effect.sync(() => this.#sockets.forEach((socket) => socket.destroy()))),
    Effect.asVoid
  )
}

const settings = { connectionTimeoutMillis: 10_000, application_name: "effect-swarm" }

export const openPool = (url: string, max = 10, silentSeconds = 60): Effect.Effect<OwnPool, StoreError, Scope> =>
  Effect.acquireRelease(
    Effect.map(
      Effect.suspend(() => endpointOf(url)),
      (endpoint) => new OwnPool({ ...settings, max, ...endpoint }, silentSeconds)
    ),
    (pool) => pool.close
  )
