import type { SwarmStore } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import { type Database, millis } from "./Database.ts"

const now = millis("clock_timestamp")

// The sweep runs last and waits for no lock, so two workers can't deadlock on each other's rows.
export const announce =
  ({ prefix, write }: Database): SwarmStore.SwarmStore["announce"] =>
  ({ code, id, ttl }) =>
    write(
      `INSERT INTO ${prefix}workers (id, expires_at, code) VALUES ($1, ${now} + CAST($2 AS float8), $3)
       ON CONFLICT (id) DO UPDATE SET expires_at = excluded.expires_at, code = excluded.code RETURNING id`,
      [id, ttl, code],
      [
        `swept AS (DELETE FROM ${prefix}workers WHERE id = ANY (ARRAY(
           SELECT id FROM ${prefix}workers WHERE expires_at <= ${now} AND id <> $1 FOR UPDATE SKIP LOCKED
         )))`
      ]
    ).pipe(Effect.asVoid)
