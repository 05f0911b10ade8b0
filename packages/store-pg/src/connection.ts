import { StoreError } from "@effect-swarm/core"
import * as PgClient from "@effect/sql-pg/PgClient"
import * as Redacted from "effect/Redacted"
import { Socket } from "node:net"
import type { ClientConfig } from "pg"
import { guard } from "./Database.ts"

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

export const connect = (url: string | Redacted.Redacted, maxConnections?: number) => {
  const text = typeof url === "string" ? url : Redacted.value(url)
  if (!isWellFormed(text)) {
    const message =
      "The Postgres store's URL must look like postgres://user:password@host:5432/database. " +
      "Percent-encode any / ? # or @ in its parts."
    return new StoreError({ message, transient: false })
  }
  return guard(
    PgClient.make({
      url: Redacted.make(text),
      maxConnections,
      connectTimeout: "10 seconds",
      applicationName: "effect-swarm",
      stream: boundedSocket
    })
  )
}

/** The settings for one more connection to a client's database. */
export const settingsOf = ({ config }: PgClient.PgClient): ClientConfig => ({
  connectionString: config.url && Redacted.value(config.url),
  host: config.host,
  port: config.port,
  database: config.database,
  user: config.username,
  password: config.password && Redacted.value(config.password),
  ssl: config.ssl,
  ...(config.stream && { stream: config.stream }),
  application_name: config.applicationName
})
