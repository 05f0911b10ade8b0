import { StoreError } from "@effect-swarm/core"
import * as Either from "effect/Either"
import type { ConnectionOptions } from "node:tls"
import { type File, type Files, load } from "./Files.ts"
import { type Check, checkOf } from "./Modes.ts"

interface Endpoint {
  /** Has no TLS parameters, which the driver would put in the place of `ssl`. */
  readonly connectionString: string
  readonly ssl: ConnectionOptions | false
  readonly sslnegotiation?: "direct" | "postgres"
}

const parameters = [
  "ssl",
  "sslmode",
  "sslrootcert",
  "sslcert",
  "sslkey",
  "sslpassword",
  "sslnegotiation",
  "uselibpqcompat"
]

const isTls = (pair: string) => parameters.some((name) => new URLSearchParams(pair).has(name))

const fileOf = (query: ReadonlyMap<string, string>, name: string): File | undefined => {
  const variable = `PG${name.toUpperCase()}`
  const path = query.get(name) || process.env[variable]
  return path ? { setting: query.get(name) ? name : variable, path } : undefined
}

const negotiationOf = (query: ReadonlyMap<string, string>): Pick<Endpoint, "sslnegotiation"> => {
  const sslnegotiation = query.get("sslnegotiation")
  return sslnegotiation === "direct" || sslnegotiation === "postgres" ? { sslnegotiation } : {}
}

const optionsOf = (check: Check, files: Files): Either.Either<Endpoint["ssl"], string> => {
  if (check === "plaintext") return Either.right(false)
  return Either.map(load(files), (first): ConnectionOptions => {
    let context = first
    return {
      ...(check === "nothing" && { rejectUnauthorized: false }),
      ...(check === "issuer" && { checkServerIdentity: () => undefined }),
      // Each new connection takes up renewed files. While they are being replaced, the last whole set serves.
      get secureContext() {
        context = Either.getOrElse(load(files), () => context)
        return context
      }
    }
  })
}

/** Settles TLS from a URL and the `PGSSL` variables, before any connection is made. */
export const endpointOf = (text: string): Either.Either<Endpoint, StoreError> => {
  const [, base = "", search = ""] = /^([^?#]*)\??([^#]*)/.exec(text) ?? []
  const query = new Map(new URLSearchParams(search))
  const kept = search.split("&").filter((pair) => pair !== "" && !isTls(pair))
  const root = fileOf(query, "sslrootcert")
  const files = {
    root: root?.path === "system" ? undefined : root,
    certificate: fileOf(query, "sslcert"),
    key: fileOf(query, "sslkey"),
    passphrase: query.get("sslpassword")
  }
  return checkOf(query, root?.path).pipe(
    Either.flatMap((check) => optionsOf(check, files)),
    Either.mapBoth({
      onLeft: (reason) =>
        new StoreError({ message: `The Postgres TLS settings are wrong: ${reason}`, transient: false }),
      onRight: (ssl) => ({
        ...negotiationOf(query),
        connectionString: kept.length === 0 ? base : `${base}?${kept.join("&")}`,
        ssl
      })
    })
  )
}
