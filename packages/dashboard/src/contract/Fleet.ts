import * as Schema from "effect/Schema"

const { Array: List, Number: Num, String: Text, Struct } = Schema

const permits = { holders: Num, waiters: Num }
const turns = { admitted: Num, waiting: Num }

/** As `Runs.FleetStatus`, of the scopes that the caller may see. Times are milliseconds. */
export const FleetStatus = Struct({
  due: List(Struct({ scope: Text, definition: Text, count: Num, oldestAge: Num })),
  limits: List(Struct({ key: Text, ...permits, heldBackFor: Num, scopes: List(Struct({ scope: Text, ...permits })) })),
  queues: List(Struct({ key: Text, ...turns, scopes: List(Struct({ scope: Text, ...turns })) })),
  /** How many rows of each list were past the limit. */
  omitted: Struct({ due: Num, limits: Num, queues: Num })
})
export type FleetStatus = typeof FleetStatus.Type
