import { once } from "node:events"
import { type AddressInfo, connect, type Socket } from "node:net"
import { pipeline } from "node:stream"
import { createServer, type TlsOptions } from "node:tls"

/** Ends TLS on loopback. `route` gives the port for the name that a client sent, and without one the client is dropped. */
export const startTlsProxy = async (options: TlsOptions, route: (name: string | undefined) => number | undefined) => {
  const names: Array<string | undefined> = []
  const sockets = new Set<Socket>()
  const server = createServer(options, (socket) => {
    const name = socket.servername || undefined
    names.push(name)
    const port = route(name)
    if (port === undefined) socket.destroy()
    else pipeline(socket.setNoDelay(), connect(port, "127.0.0.1").setNoDelay(), socket, () => {})
  })
  server.on("connection", (socket: Socket) => sockets.add(socket))
  await once(server.listen(0, "127.0.0.1"), "listening")
  const drop = () => sockets.forEach((socket) => socket.destroy())
  return {
    port: (server.address() as AddressInfo).port,
    /** What each client sent. */
    names,
    /** Drops every connection, and serves another certificate from now on. */
    serve: (other: TlsOptions) => {
      server.setSecureContext(other)
      drop()
    },
    stop: async () => {
      drop()
      await once(server.close(), "close")
    }
  }
}
