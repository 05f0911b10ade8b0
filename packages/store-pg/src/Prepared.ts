// A fast path. Parsing and planning a commit's statement is a quarter of the server's work for it.
import type { SqlQueries } from "@effect-swarm/store-sql"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import type { Pool, PoolClient } from "pg"
import { ignore } from "./Connections.ts"
import { toStoreError } from "./Faults.ts"

/** A pooler makes up the process id that it greets a client with, as it has no one session to give it. */
const hasOwnSession = async (client: PoolClient) => {
  const { rows } = await client.query<{ readonly pid: number }>("SELECT pg_backend_pid() AS pid")
  return Predicate.hasProperty(client, "processID") && client.processID === rows[0]?.pid
}

/**
 * Runs statements as prepared ones, on each connection that has a session of the server's to itself. It is only for a
 * pool that nobody else uses, since they stay with the session.
 */
export const preparedOn = (pool: Pool): SqlQueries.Query => {
  const names = new Map<string, string>()
  const canPrepare = new WeakMap<PoolClient, boolean>()

  const run = async (text: string, values: Array<unknown>) => {
    const name = names.get(text) ?? `swarm_${names.size}`
    names.set(text, name)
    const client = (await pool.connect()).on("error", ignore)
    let failed = true
    try {
      if (!canPrepare.has(client)) canPrepare.set(client, await hasOwnSession(client))
      const { rows } = await client.query(canPrepare.get(client) ? { name, text, values } : { text, values })
      failed = false
      return rows
    } finally {
      client.off("error", ignore).release(failed)
    }
  }

  return (text, values = []) =>
    Effect.async((resume) => {
      run(text, [...values]).then(
        (rows) => resume(Effect.succeed(rows)),
        (cause) => resume(toStoreError(cause))
      )
    })
}
