import { StoreError } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import type { Scope } from "effect/Scope"
import { Socket } from "node:net"
import { Pool } from "pg"
import { ignore } from "./connections.ts"

/** Without a limit, a connection that the network dropped in silence would keep its place in the pool for good. */
const boundedSocket = () => {
  const socket = new Socket()
  return socket.setTimeout(60_000, () => socket.destroy(new Error("the server sent nothing for 60 s")))
}

/** The driver reads a malformed URL as something else, and its errors then quote parts of the password. */
const isWellFormed = (text: string) => {
  // The driver allows a user without a host, for a socket that the query names.
  const url = URL.parse(text.replace("@/", "@socket/"))
  if (url === null || !/^postgres(ql)?:$/.test(url.protocol)) return false
  return ![url.pathname, url.hash, ...url.searchParams.keys()].some((part) => part.includes("@"))
}

export const openPool = (url: string | Redacted.Redacted, max = 10): Effect.Effect<Pool, StoreError, Scope> => {
  const text = typeof url === "string" ? url : Redacted.value(url)
  if (!isWellFormed(text)) {
    const message =
      "The Postgres store's URL must look like postgres://user:password@host:5432/database. " +
      "Percent-encode any / ? # or @ in its parts."
    return new StoreError({ message, transient: false })
  }
  const settings = { connectionTimeoutMillis: 10_000, application_name: "effect-swarm", stream: boundedSocket }
  return Effect.acquireRelease(
    Effect.sync(() => new Pool({ ...settings, connectionString: text, max }).on("error", ignore)),
    (pool) => Effect.promise(() => pool.end()).pipe(Effect.interruptible, Effect.timeoutOption("1 second"))
  )
}
