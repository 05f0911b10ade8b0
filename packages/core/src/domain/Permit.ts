// What a call asks of the limits that hold over the whole fleet.
import * as Schema from "effect/Schema"

const { Number: Num, String: Text, Struct, optional } = Schema

/** One key's limit, as one call needs it. Times are milliseconds, and need not be whole. */
export const Need = Struct({
  key: Text,
  /** The most tickets that may have the key at once, this one included. */
  concurrency: optional(Num),
  /** The time from this start to the key's next. */
  gap: optional(Num),
  /** The call takes `amount` of the `limit` that any `span` allows. */
  tokens: optional(Struct({ amount: Num, limit: Num, span: Num })),
  /** With `gap` or `tokens`, how late after its slot the call may still start. */
  tolerance: optional(Num)
})
export type Need = typeof Need.Type

/** A place in line for all of some needs, which have distinct keys, and then the permits for them. */
export const Ticket = Struct({ id: Text, needs: Schema.Array(Need) })
export type Ticket = typeof Ticket.Type
