import { once } from "node:events"
import type { Server } from "node:http"

/** Listens on a free port. */
export const onLoopback = async (server: Server) => {
  await once(server.listen(0, "127.0.0.1"), "listening")
  const address = server.address()
  if (address === null || typeof address === "string") throw new Error("The server has no port.")
  return { origin: `http://127.0.0.1:${address.port}`, server }
}
