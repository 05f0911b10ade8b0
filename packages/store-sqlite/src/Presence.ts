import type { SwarmStore } from "@effect-swarm/core"
import * as Either from "effect/Either"
import type { Database } from "./Database.ts"

export const announce =
  ({ write }: Database): SwarmStore.SwarmStore["announce"] =>
  ({ code, id, ttl }) =>
    write(({ query }) => {
      query("INSERT OR REPLACE INTO effect_swarm_workers (id, expires_at, code) VALUES ($1, round($now + $2), $3)", [
        id,
        ttl,
        code
      ])
      query("DELETE FROM effect_swarm_workers WHERE expires_at <= $now")
      return Either.void
    })
