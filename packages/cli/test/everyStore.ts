import { hasPostgres, testDatabase } from "../../../test-support/postgres.ts"
import { hasRedis, sharedRedis } from "../../../test-support/redis.ts"
import { withParameter } from "./support.ts"

/** Each kind's name, whether it can be tested here, and the way to a `--store` of that kind. */
export const stores = [
  ["SQLite", true, async () => ({ store: "other/runs.db", stop: async () => {} })],
  [
    "Postgres",
    hasPostgres("the command's Postgres test"),
    () => testDatabase().then(({ schema, stop, url }) => ({ store: withParameter(url, "schema", schema), stop }))
  ],
  [
    "Redis",
    hasRedis("the command's Redis test"),
    () => sharedRedis().then(({ prefix, stop, url }) => ({ store: withParameter(url, "prefix", prefix), stop }))
  ]
]
