import * as Either from "effect/Either"

/** How much of the server's identity is checked. */
export type Check = "plaintext" | "nothing" | "issuer" | "issuerAndHost"

/** libpq lets anyone pose as the server in its weaker modes. Here only a mode that says so does. */
const modes = new Map<string, Check>([
  ["disable", "plaintext"],
  ["allow", "issuerAndHost"],
  ["prefer", "issuerAndHost"],
  ["require", "issuerAndHost"],
  ["verify-ca", "issuerAndHost"],
  ["verify-full", "issuerAndHost"],
  ["no-verify", "nothing"]
])

/** The driver's own parameter. */
const switches = new Map<string, Check>([
  ["false", "plaintext"],
  ["0", "plaintext"],
  ["true", "issuerAndHost"],
  ["1", "issuerAndHost"],
  ["no-verify", "nothing"]
])

const lookUp = (name: string, value: string, table: ReadonlyMap<string, Check>) =>
  Either.fromNullable(table.get(value), () => `${name} must be one of ${[...table.keys()].join(", ")}.`)

const asLibpq = (mode: string, root: string | undefined): Either.Either<Check, string> => {
  if (mode === "prefer" || (mode === "require" && root === undefined)) return Either.right("nothing")
  if (mode !== "require" && mode !== "verify-ca") return lookUp("sslmode", mode, modes)
  // Anyone can get a certificate from a public authority, so the issuer alone would prove nothing.
  return root === undefined || root === "system"
    ? Either.left(`sslmode=${mode} with uselibpqcompat needs a file in sslrootcert. Give one, or use verify-full.`)
    : Either.right("issuer")
}

/** The URL's settings come before the environment's. `root` is the `sslrootcert` from either. */
export const checkOf = (query: ReadonlyMap<string, string>, root: string | undefined): Either.Either<Check, string> => {
  const [mode, ssl, inherited] = [query.get("sslmode"), query.get("ssl"), process.env.PGSSLMODE]
  if (!["direct", "postgres", undefined].includes(query.get("sslnegotiation")))
    return Either.left("sslnegotiation must be direct or postgres.")
  if (mode) {
    return Either.filterOrLeft(
      query.get("uselibpqcompat") === "true" ? asLibpq(mode, root) : lookUp("sslmode", mode, modes),
      (check) => check === "issuerAndHost" || query.get("sslrootcert") !== "system",
      () => `sslrootcert=system can't go with sslmode=${mode}. Use sslmode=verify-full.`
    )
  }
  if (["sslrootcert", "sslcert", "sslkey"].some((name) => query.get(name))) return Either.right("issuerAndHost")
  if (ssl) return lookUp("ssl", ssl, switches)
  if (query.get("sslnegotiation") === "direct") return Either.right("issuerAndHost")
  // The driver too takes this one for plaintext, and only here.
  if (inherited === "allow") return Either.right("plaintext")
  if (inherited) return lookUp("PGSSLMODE", inherited, modes)
  return Either.right(root === "system" ? "issuerAndHost" : "plaintext")
}
