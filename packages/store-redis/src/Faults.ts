import { StoreError } from "@effect-swarm/core"
import { TlsFault } from "@effect-swarm/store-connection"
import * as Predicate from "effect/Predicate"

/** A server as messages name it. The password is kept out of them. */
export interface Named {
  readonly label: string
  readonly password?: string | undefined
}

export const isStoreError = (error: unknown): error is StoreError => Predicate.isTagged(error, "StoreError")

const unreachable = { transient: true, remedy: "Check that the server is running, and its address." }
const busy = { transient: true, remedy: "Try again once the server is ready." }
const credentials = { transient: false, remedy: "Check the user name and the password." }

/** By the code that starts each of the server's error replies. */
const replies = new Map([
  ...["LOADING", "BUSY", "TRYAGAIN", "CLUSTERDOWN", "MASTERDOWN", "NOREPLICAS", "ASK"].map(
    (code) => [code, busy] as const
  ),
  ["READONLY", { transient: true, remedy: "Connect to the primary, or wait for the failover to end." }],
  ["OOM", { transient: true, remedy: "Prune finished runs, or raise maxmemory." }],
  ["MISCONF", { transient: true, remedy: "Check the server's disk." }],
  [
    "MOVED",
    {
      transient: false,
      remedy: "The server is part of a cluster: pass a cluster client, or its URL with a user that may run INFO."
    }
  ],
  ["NOAUTH", credentials],
  ["WRONGPASS", credentials],
  [
    "NOPERM",
    {
      transient: false,
      remedy: "Give the user the commands, and the keys ~{PREFIX}:*, that the Redis store's docs list."
    }
  ],
  ["WRONGTYPE", { transient: false, remedy: "Something else writes under this prefix. Give the store its own." }],
  [
    "ERR",
    {
      transient: false,
      remedy: "Check the URL, the user's rights, and that the server is Redis 7 or later, or Valkey."
    }
  ]
])

/** The URL has redis:// for a TLS port, or the reverse. The message follows the server's name. */
export class WrongScheme extends Error {}

const ownClient = "give RedisStore.layerClient a client with"

const tlsRemedies: Record<TlsFault.Kind, string> = {
  untrusted: `The server's certificate is not trusted. Start Node with its issuer's file in NODE_EXTRA_CA_CERTS, or ${ownClient} tls.ca.`,
  wrongHost: "Connect by a name that the server's certificate has.",
  outOfDate: "Renew the server's certificate, or correct this machine's clock.",
  clientCertificate: `The server wants a client certificate that it trusts: ${ownClient} tls.cert and tls.key.`,
  notTls: "This port does not speak TLS. Use the server's TLS port, or redis://.",
  handshake: "Check the host's name, the server's TLS versions and ciphers, and whether it needs a client certificate."
}

export const messageOf = (cause: unknown): string =>
  cause instanceof AggregateError
    ? cause.errors.map(messageOf).join(", ")
    : cause instanceof Error
      ? cause.message || cause.name
      : String(cause)

export const codeOf = (cause: unknown): string => messageOf(cause).split(" ", 1).join()

/** Whether the server answered. */
export const isReply = (cause: unknown): boolean => replies.has(codeOf(cause))

/** Keeps only the cause's message, because a client's error carries the whole command. */
export const toStoreError = (server: Named, cause: unknown, isFinal = false): StoreError => {
  if (cause instanceof WrongScheme)
    return new StoreError({ message: `${server.label} ${cause.message}`, transient: false })
  const tls = TlsFault.of(cause)
  if (tls) {
    const message = `${server.label} cannot be reached over TLS: ${tls.reason}. ${tlsRemedies[tls.kind]}`
    return new StoreError({ message, transient: false })
  }
  const message = messageOf(cause).replace(/^(NOPERM .*) script: .*/s, "$1")
  const reply = replies.get(codeOf(cause))
  const { remedy, transient } = message.startsWith("ERR max number of clients") ? busy : (reply ?? unreachable)
  const detail = (server.password ? message.replaceAll(server.password, "***") : message).replace(/\.$/, "")
  return new StoreError({
    message: `${server.label} ${reply ? "refused a command" : "cannot be reached"}: ${detail}. ${remedy}`,
    transient: transient && !isFinal
  })
}
