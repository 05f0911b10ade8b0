import type { StoreError } from "@effect-swarm/core"
import { SqlRows } from "@effect-swarm/store-sql"
import * as Effect from "effect/Effect"
import { escapeIdentifier } from "pg"
import type { Connections } from "./connections.ts"

export interface Database extends Connections {
  readonly schema: string
  /** What stands before the name of a table or a function. */
  readonly prefix: string
  /** The result of one of the store's functions. */
  readonly call: <A>(name: string, values: ReadonlyArray<unknown>) => Effect.Effect<A | null, StoreError>
}

/** SQL for one of the server's clocks, in milliseconds. */
export const millis = (clock: "clock_timestamp" | "statement_timestamp") =>
  `CAST(floor(extract(epoch FROM ${clock}()) * 1000) AS bigint)`

export const make = ({ query, session }: Connections, schema: string): Database => {
  const prefix = `${escapeIdentifier(schema)}.swarm_`
  const call = <A>(name: string, values: ReadonlyArray<unknown>) =>
    Effect.map(
      query<{ readonly result: A }>(`SELECT ${prefix}${name}(${SqlRows.parameters(values)}) AS result`, values),
      ([row]) => row?.result ?? null
    )
  return { schema, prefix, query, call, session }
}
