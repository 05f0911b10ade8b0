// What a call asks of the limits that hold over the whole fleet.
import * as Schema from "effect/Schema"
import type { RunRef } from "./Run.ts"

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

/**
 * The ticket that a parked task waits with, for the limit `key`. It `isCommon` if every task of its binding would have to
 * wait for that. For a model call, `failed` has the model of each try that came before, and `thread` says whose those were.
 * `owner` names the call, and `terms` its limit, which a deploy may change.
 */
export const Awaited = Struct({
  ...Ticket.fields,
  key: Text,
  owner: Text,
  terms: Text,
  isCommon: optional(Schema.Boolean),
  thread: optional(Text),
  failed: optional(Schema.Array(Text))
})
export type Awaited = typeof Awaited.Type

/** `start` is the sequence of the attempt's `task.started`, and `count` tells its tickets apart. */
export const ticketId = ({ uid }: RunRef, start: number, count: number): string =>
  `${uid}-${start.toString(36)}-${count.toString(36)}`

/** A fork or an import has its original's tickets on record, and no place in line. */
export const isOwn = (uid: string, { id }: Ticket): boolean => id.startsWith(uid)
