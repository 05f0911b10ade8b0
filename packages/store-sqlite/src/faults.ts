import { StoreError } from "@effect-swarm/core"
import * as Predicate from "effect/Predicate"

const remedies: ReadonlyArray<readonly [code: RegExp, remedy: string]> = [
  [/^SQLITE_NOTADB/, "Give the path of a SQLite database, or of a file that doesn't exist yet."],
  [/^SQLITE_CORRUPT/, "Restore the file from a backup."],
  [/^(SQLITE_FULL|ENOSPC)/, "Free some space on its disk."],
  [/^SQLITE_(BUSY|LOCKED)/, "Another connection holds a long write transaction. Try again when it has ended."],
  [/^(SQLITE_(CANTOPEN|READONLY|PERM)|E[A-Z]+$)/, "The path must name a file, and it and its folder must be writable."]
]

export const toStoreError = (path: string, cause: unknown): StoreError => {
  const code = Predicate.hasProperty(cause, "code") ? String(cause.code) : ""
  const remedy = remedies.find(([pattern]) => pattern.test(code))?.[1] ?? ""
  const reason = cause instanceof Error ? cause.message : String(cause)
  return new StoreError({
    message: `The SQLite store ${JSON.stringify(path)} failed: ${reason}. ${remedy}`.trimEnd(),
    transient: /^SQLITE_(BUSY|LOCKED|PROTOCOL)/.test(code)
  })
}
