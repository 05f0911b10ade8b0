import { Effect } from "effect"
import { once } from "node:events"
import { connect, createServer } from "node:net"

const ignore = () => {}

/** An address on loopback that leads to one server at a time, as that of a hosted service does. */
export const startProxy = Effect.gen(function* () {
  const pairs = new Set()
  let target
  const server = createServer({ noDelay: true, allowHalfOpen: true }, (client) => {
    const pair = { client: client.on("error", ignore), upstream: undefined }
    pairs.add(pair)
    proxy.accepted++
    client.on("end", () => pairs.delete(pair)).on("close", () => pairs.delete(pair))
    if (target === undefined) return void client.resume()
    pair.upstream = connect({ host: "127.0.0.1", port: target, noDelay: true }).on("error", ignore)
    client.on("data", (data) => {
      if (proxy.subscriptionsToBreak === 0 || !/subscribe/i.test(data)) return
      proxy.subscriptionsToBreak--
      client.destroy()
    })
    client.pipe(pair.upstream).pipe(client)
  })
  const sockets = []
  server.on("connection", (socket) => sockets.push(socket))
  const silence = () => {
    for (const { client, upstream } of pairs) {
      client.unpipe().resume()
      upstream?.unpipe().destroy()
    }
  }
  const drop = () => {
    silence()
    for (const socket of sockets.splice(0)) socket.destroy()
  }
  yield* Effect.acquireRelease(
    Effect.promise(() => once(server.listen(0, "127.0.0.1"), "listening")),
    () => Effect.sync(() => [drop(), server.close()])
  )
  const { port } = Object(server.address())
  const proxy = {
    port,
    url: `redis://127.0.0.1:${port}`,
    accepted: 0,
    /** So many more connections break as they ask to subscribe. */
    subscriptionsToBreak: 0,
    /** The connections that their clients have not closed. */
    open: () => pairs.size,
    /** Where new connections go. With no port they are silent from the start. */
    leadTo: (next) => void (target = next),
    /** Open connections stay open, and never carry anything again. */
    silence,
    drop
  }
  return proxy
})
