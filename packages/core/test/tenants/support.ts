import { PermitStore, SwarmStore } from "@effect-swarm/core"
import { Clock, Effect, Scope } from "effect"
import { statusIn } from "../../src/client/Status.ts"
import { work } from "../../src/client/Worker.ts"
import { one, pass, processOf, reducing } from "../waits/support.ts"

export * from "../waits/support.ts"

export const other = { scope: "other", runId: "r" }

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
  Effect.flatMap(Effect.zip(SwarmStore.SwarmStore, PermitStore.PermitStore), (stores) => statusIn(...stores)),
  ({ limits }) => Object.fromEntries(limits.map(({ holders, key, waiters }) => [key, [holders, waiters]]))
)

/** A process whose run holds the key for good. */
export const holding = (key, more) =>
  Effect.tap(
    reducing(() => Effect.never, { rateLimit: { key, concurrency: 1 } }, { name: "holder", ...more }),
    (swarm) => swarm.start(one, other)
  )

/** The same as `processOf`, with a worker. */
export const workerOf = (options, workerOptions, wrap) =>
  Effect.tap(processOf(options, wrap), (swarm) =>
    Effect.map(
      Scope.extend(work([{ options: swarm.definition.options, swarm }], workerOptions), swarm.scope),
      (worker) => Object.assign(swarm, worker)
    )
  )
