import { PermitStore } from "@effect-swarm/core"
import { Clock, Effect } from "effect"
import { pass } from "../waits/support.ts"

export * from "../waits/support.ts"

export const many = (count, task) => Array.from({ length: count }, (_, id) => ({ ...task, id: String(id) }))

/** Lets time go by in steps, as promises need real turns between them. */
export const passBy = (total, step = 250) => Effect.repeatN(pass(step), total / step - 1)

/** An Effect that notes the time. */
export const noting = (times, value = "Done.") => Effect.map(Clock.currentTimeMillis, (now) => (times.push(now), value))

/** The most that any span of this length holds. */
export const peakOf = (times, span) =>
  Math.max(...times.map((from) => times.filter((time) => time >= from && time < from + span).length))

/** Each key's holders and waiters. */
export const keys = Effect.map(
  Effect.flatMap(PermitStore.PermitStore, (store) => store.keys()),
  (uses) => Object.fromEntries(uses.map(({ holders, key, waiters }) => [key, [holders, waiters]]))
)
