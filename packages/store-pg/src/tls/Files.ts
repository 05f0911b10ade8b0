import * as Either from "effect/Either"
import * as Predicate from "effect/Predicate"
import { readFileSync } from "node:fs"
import { createSecureContext, type SecureContext } from "node:tls"

export interface File {
  /** The parameter or the variable that names it. */
  readonly setting: string
  readonly path: string
}

export interface Files {
  /** Without one, Node's trusted roots count. */
  readonly root: File | undefined
  readonly certificate: File | undefined
  readonly key: File | undefined
  readonly passphrase: string | undefined
}

const codeOf = (cause: unknown) => (Predicate.hasProperty(cause, "code") ? String(cause.code) : "unknown")

/** No message quotes the path, which may be a key that was pasted in its place. */
const read = (file: File | undefined, holds: "CERTIFICATE" | "PRIVATE KEY") =>
  file === undefined
    ? Either.right(undefined)
    : Either.try({
        try: () => readFileSync(file.path, "utf8"),
        catch: (cause) =>
          `the file that ${file.setting} names can't be read (${codeOf(cause)}). Check its path and its permissions.`
      }).pipe(
        // Node would take an empty file of roots to mean its own.
        Either.filterOrLeft(
          (text) => text.includes(`${holds}-----`),
          () => `the file that ${file.setting} names holds no ${holds.toLowerCase()}. Give one in PEM format.`
        )
      )

export const load = ({ certificate, key, passphrase, root }: Files): Either.Either<SecureContext, string> =>
  Either.flatMap(
    Either.all({
      ca: read(root, "CERTIFICATE"),
      cert: read(certificate, "CERTIFICATE"),
      key: read(key, "PRIVATE KEY")
    }),
    (texts) =>
      Either.try({
        try: () => createSecureContext({ ...texts, passphrase }),
        catch: (cause) =>
          `sslcert and sslkey can't be used (${codeOf(cause)}). They must be a pair, and an encrypted key needs its sslpassword.`
      })
  )
