import * as Predicate from "effect/Predicate"

export type Kind = "wrongHost" | "outOfDate" | "untrusted" | "clientCertificate" | "notTls" | "handshake"

/** A TLS failure that a retry won't mend. */
export interface TlsFault {
  readonly kind: Kind
  readonly reason: string
}

/** By Node's error code, where the first match counts. A damaged record or a reset is the network's fault. */
const kinds: ReadonlyArray<readonly [code: RegExp, kind: Kind]> = [
  [/^ERR_SSL_.*ALERT_(.*CERTIFICATE|UNKNOWN_CA)/, "clientCertificate"],
  [/^ERR_SSL_(WRONG_VERSION_NUMBER|PACKET_LENGTH_TOO_LONG)/, "notTls"],
  [/^ERR_SSL_.*(HANDSHAKE_FAILURE|PROTOCOL|UNRECOGNIZED_NAME|INSUFFICIENT_SECURITY|TOO_SMALL)/, "handshake"],
  [/^(ERR_TLS_CERT_ALTNAME_|HOSTNAME_MISMATCH)/, "wrongHost"],
  [/^CERT_(HAS_EXPIRED|NOT_YET_VALID)/, "outOfDate"],
  [/^(CERT_|CRL_|UNABLE_TO_(GET|VERIFY|DECRYPT|DECODE)_|ERROR_IN_C)|SELF_SIGNED_CERT/, "untrusted"],
  [/^(INVALID_CA|INVALID_PURPOSE|PATH_LENGTH_EXCEEDED|UNSPECIFIED)$/, "untrusted"]
]

/** OpenSSL's message is a line of its error stack, with the reason in its fifth field. */
const sslReason = /:SSL routines:[^:]*:([^:]+)/

export const of = (cause: unknown): TlsFault | undefined => {
  if (!(cause instanceof Error) || !Predicate.hasProperty(cause, "code")) return undefined
  const reason = sslReason.exec(cause.message)?.[1]
  // A failure that a write meets first has only the code EPROTO.
  const code = reason ? `ERR_SSL_${reason.toUpperCase().replaceAll(" ", "_")}` : String(cause.code)
  const kind = kinds.find(([pattern]) => pattern.test(code))?.[1]
  return kind && { kind, reason: reason ?? cause.message.replace(/[\s:]+$/, "") }
}
