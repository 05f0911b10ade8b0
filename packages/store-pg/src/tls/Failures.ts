import { TlsFault } from "@effect-swarm/store-connection"

const unchecked = "To encrypt without checking who answers, as psql does for require, use sslmode=no-verify."

const clientCertificate = "Give sslcert and sslkey a client certificate that the server accepts for this user."

const plaintext = "Turn TLS on in the server, or connect unencrypted with sslmode=disable."

const remedies: Record<TlsFault.Kind, string> = {
  untrusted:
    "The server's certificate is checked, with sslmode=require as with verify-full. Set sslrootcert to a file with the certificate " +
    `of its issuer, or with its own if it is self-signed. ${unchecked}`,
  wrongHost:
    "Connect by a name that the certificate has. To check only its issuer, add " +
    "sslmode=verify-ca&uselibpqcompat=true, with the issuer's certificate in sslrootcert.",
  outOfDate: `Renew the server's certificate, or correct this machine's clock. ${unchecked}`,
  clientCertificate,
  notTls: plaintext,
  handshake: "Check the host's name, the server's TLS versions and ciphers, and whether it needs sslcert and sslkey."
}

/** The driver gives these no code, and servers and poolers give them one that means much else. */
const messages: ReadonlyArray<readonly [message: RegExp, remedy: string]> = [
  [/^The server does not support SSL/, plaintext],
  [/^(connection requires a valid client certificate|certificate authentication failed)/, clientCertificate],
  [
    /pg_hba\.conf.*(no encryption|SSL off)$|^(SSL|TLS)( connection is)? required|^connection is insecure/,
    "If the server takes only TLS, add sslmode=verify-full to the URL. Otherwise let this user in through pg_hba.conf."
  ],
  [
    /pg_hba\.conf.*SSL (encryption|on)$/,
    "Let this user in through pg_hba.conf. If it allows only unencrypted connections, use sslmode=disable."
  ],
  [
    /^E[A-Z]+: .*, (open '|read$)/,
    "Check the files in sslrootcert, sslcert and sslkey. An application's own pool can't take sslrootcert=system: " +
      "give it sslmode=verify-full alone."
  ],
  [
    /sslnegotiation|^SECURITY WARNING|:(PEM|x509 certificate|DECODER|Provider) routines:/,
    "Check sslmode and the other TLS settings."
  ]
]

/** The cause and the remedy, if the failure is one of TLS. No retry mends it. */
export const tlsFailureOf = (cause: unknown): string | undefined => {
  const fault = TlsFault.of(cause)
  if (fault) return `${fault.reason}. ${remedies[fault.kind]}`
  if (!(cause instanceof Error)) return undefined
  const remedy = messages.find(([pattern]) => pattern.test(cause.message))?.[1]
  return remedy && `${cause.message.replace(/\.$/, "")}. ${remedy}`
}
