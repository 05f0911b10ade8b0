import { once } from "node:events"
import { connect, createServer } from "node:net"
import { Effect } from "effect"

/** A relay to a server of the test's, whose connections can go silent: they then pass on neither bytes nor their end. */
export const proxyTo = (url) =>
  Effect.acquireRelease(
    Effect.promise(async () => {
      const links = new Set()
      const state = { isOpen: true }
      const listener = createServer({ allowHalfOpen: true }, (near) => {
        const link = { near, far: connect(Number(new URL(url).port), "127.0.0.1"), isSilent: !state.isOpen }
        links.add(link)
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
        reopen: () => void (state.isOpen = true),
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
