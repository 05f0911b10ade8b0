import { once } from "node:events"
import { connect, createServer } from "node:net"
import { Effect } from "effect"

const ready = Buffer.from("Z\0\0\0\x05I")

const shutdown = Buffer.from("E\0\0\0\x1dSFATAL\0C57P01\0Mshutdown\0\0")

/** A relay to a server of the test's, whose connections can go silent: they then pass on neither bytes nor their end. */
export const proxyTo = (url) =>
  Effect.acquireRelease(
    Effect.promise(async () => {
      const links = new Set()
      const state = { isOpen: true, isShuttingDown: false }
      const listener = createServer({ allowHalfOpen: true }, (near) => {
        const link = { near, far: connect(Number(new URL(url).port), "127.0.0.1"), isSilent: !state.isOpen }
        links.add(link)
        if (state.isShuttingDown)
          link.far.on("data", (data) => {
            if (!data.subarray(-ready.length).equals(ready)) return
            link.isSilent = true
            near.end(Buffer.concat([data, shutdown]))
          })
        for (const [from, to] of [
          [link.near, link.far],
          [link.far, link.near]
        ]) {
          from.setNoDelay().on("error", () => {})
          from.on("data", (data) => link.isSilent || to.write(data))
          for (const event of ["end", "close"]) from.on(event, () => link.isSilent || to.end())
        }
      })
      await once(listener.listen(0, "127.0.0.1"), "listening")
      return {
        url: Object.assign(new URL(url), { port: listener.address().port }).href,
        /** Silences the open connections, and with `andNew` also those made until `reopen`. */
        silence: (andNew = false) => {
          state.isOpen = !andNew
          for (const link of links) link.isSilent = true
        },
        /** Until `reopen`, each new connection is told of a shutdown in the very packet that says that it is ready. */
        shutDown: () => void (state.isShuttingDown = true),
        reopen: () => void Object.assign(state, { isOpen: true, isShuttingDown: false }),
        /** For each connection so far, whether the client still has it open. */
        connections: () => [...links].map(({ near }) => !near.readableEnded && !near.destroyed),
        stop: () => {
          for (const { far, near } of links) void (far.destroy(), near.destroy())
          listener.close()
        }
      }
    }),
    ({ stop }) => Effect.sync(stop)
  )
