import type { StoreAddress } from "@effect-swarm/store-connection"
import * as Context from "effect/Context"
import { createHash } from "node:crypto"
import { existsSync, realpathSync } from "node:fs"
import { resolve } from "node:path"

/** Tells a store that the command opened from every other. No password goes into it. */
export class Identity extends Context.Tag("@effect-swarm/cli/Identity")<Identity, string>() {}

const withoutPasswords = (text: string) => {
  // Postgres allows a user without a host.
  const { host, pathname, searchParams, username } = new URL(text.replace("@/", "@socket/"))
  return [host, pathname, username, [...searchParams].filter(([name]) => !/password|pwd|passphrase/i.test(name))]
}

const partsOf = (store: StoreAddress.StoreAddress) => {
  switch (store.kind) {
    case "sqlite":
      return existsSync(store.path) ? realpathSync(store.path) : resolve(store.path)
    case "postgres": {
      // The driver takes from these what the URL leaves out.
      const { PGDATABASE, PGHOST, PGPORT, PGUSER } = process.env
      return [withoutPasswords(store.url), store.schema, PGHOST, PGPORT, PGDATABASE, PGUSER]
    }
    case "redis":
      return [withoutPasswords(store.url), store.prefix]
  }
}

/** Ask once the store is open, as only a file that exists has a real path. */
export const of = (store: StoreAddress.StoreAddress): string =>
  createHash("sha256")
    .update(JSON.stringify([store.kind, partsOf(store)]))
    .digest("hex")
    .slice(0, 32)
