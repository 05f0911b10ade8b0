import * as Effect from "effect/Effect"
import { once } from "node:events"
import { connect, createServer, type Socket } from "node:net"
import { freePort } from "../test-support/servers.ts"

/** Stands between one process and a server on loopback. */
export interface Proxy {
  readonly url: string
  /** Breaks every connection, and turns new ones away until the effect ends. */
  readonly cut: <A>(during: Effect.Effect<A>) => Effect.Effect<A>
  /** Holds all traffic back, with the connections open, until the effect ends. */
  readonly silence: <A>(during: Effect.Effect<A>) => Effect.Effect<A>
  /** The open connections go silent for good, while new ones work. */
  readonly abandon: Effect.Effect<void>
  /** Lets the next request that holds this text through, and breaks its connection when the server answers. */
  readonly loseReply: (marker: string) => Effect.Effect<void>
}

/** Each connection goes to the URL that `serverUrl` gives at the time. */
export const make = Effect.fnUntraced(function* (serverUrl: () => string) {
  const url = new URL(serverUrl())
  const [sockets, abandoned] = [new Set<Socket>(), new Set<Socket>()]
  let mode: "open" | "cut" | "silent" = "open"
  let trap: { readonly marker: string; readonly sprung: () => void } | undefined

  const server = createServer({ noDelay: true }, (client) => {
    if (mode === "cut") return void client.destroy()
    const upstream = connect({ host: "127.0.0.1", port: Number(new URL(serverUrl()).port), noDelay: true })
    let caught: typeof trap
    client.on("data", (chunk) => {
      if (trap && chunk.includes(trap.marker)) caught = trap
      upstream.write(chunk)
    })
    upstream.on("data", (chunk) => {
      if (!caught) return void client.write(chunk)
      client.destroy()
      caught.sprung()
    })
    for (const [socket, other] of [
      [client, upstream],
      [upstream, client]
    ] as const) {
      sockets.add(socket)
      socket.on("error", () => {}).on("close", () => sockets.delete(socket) && other.destroySoon())
      if (mode === "silent") socket.pause()
    }
  })

  const enter = (next: typeof mode) =>
    Effect.sync(() => {
      mode = next
      for (const socket of sockets) socket[({ open: "resume", cut: "destroy", silent: "pause" } as const)[next]]()
    })

  const port = yield* Effect.promise(freePort)
  yield* Effect.acquireRelease(
    Effect.promise(() => once(server.listen(port, "127.0.0.1"), "listening")),
    () =>
      Effect.map(enter("cut"), () => {
        for (const socket of abandoned) socket.destroy()
        server.close()
      })
  )
  url.port = String(port)
  const proxy: Proxy = {
    url: url.href,
    cut: (during) => Effect.ensuring(Effect.zipRight(enter("cut"), during), enter("open")),
    silence: (during) => Effect.ensuring(Effect.zipRight(enter("silent"), during), enter("open")),
    abandon: Effect.sync(() => {
      const all = [...sockets]
      sockets.clear()
      // The server's side ends, or its shutdown could wait a minute for it.
      for (const socket of all) {
        if (socket.localPort === port) abandoned.add(socket.pause())
        else socket.destroy()
      }
    }),
    loseReply: (marker) =>
      Effect.async<void>((resume) => void (trap = { marker, sprung: () => resume(Effect.void) })).pipe(
        Effect.ensuring(Effect.sync(() => (trap = undefined)))
      )
  }
  return proxy
})
