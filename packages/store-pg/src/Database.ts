import type { StoreError } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import { escapeIdentifier } from "pg"
import type { Connections } from "./Connections.ts"
import * as Writes from "./Writes.ts"

export interface Schema extends Connections {
  readonly name: string
  /** What stands before the name of a table or a function. */
  readonly prefix: string
}

/** A schema that is up to date. */
export interface Database extends Writes.Writes {
  readonly prefix: string
  /** For a statement that only reads. */
  readonly query: Connections["query"]
  /** The result of one of the store's functions. */
  readonly call: <A>(name: string, values: ReadonlyArray<unknown>) => Effect.Effect<A | null, StoreError>
}

/** SQL for one of the server's clocks, in milliseconds. */
export const millis = (clock: "clock_timestamp" | "statement_timestamp") =>
  `CAST(floor(extract(epoch FROM ${clock}()) * 1000) AS bigint)`

export const schemaOf = (connections: Connections, name: string): Schema => ({
  ...connections,
  name,
  prefix: `${escapeIdentifier(name)}.swarm_`
})

/** While `refusal` gives an error, writes fail with it. It is asked again at each, so a remedy needs no restart. */
export const make = Effect.fnUntraced(function* (
  schema: Schema,
  version: number,
  refusal: Effect.Effect<StoreError | undefined, StoreError>
): Effect.fn.Return<Database, StoreError> {
  const { prefix, query } = schema
  const [session] = yield* query<{ readonly isolation: string }>(
    "SELECT current_setting('transaction_isolation') AS isolation"
  )
  let isRefused = (yield* refusal) !== undefined
  const check = Effect.flatMap(refusal, (error) => error ?? Effect.sync(() => void (isRefused = false)))
  const allowed = Effect.suspend(() => (isRefused ? check : Effect.void))
  const { invoke, write } = Writes.make(schema, session?.isolation ?? "", `${prefix}admit(${version})`, allowed)
  const call = <A>(name: string, values: ReadonlyArray<unknown>) =>
    Effect.map(invoke([{ name, values }]), ([result]) => result as A | null)
  return { prefix, query, write, invoke, call }
})
