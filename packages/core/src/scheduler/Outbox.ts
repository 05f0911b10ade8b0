import * as Effect from "effect/Effect"
import { fits } from "../definition/Versions.ts"
import { entriesOf, isEmpty, type Outgoing } from "../machine/Outbox.ts"
import type { State } from "../machine/State.ts"
import type { Background } from "./Background.ts"
import type { Job } from "./Job.ts"
import type { Owner } from "./Owner.ts"
import type { Queue } from "./Queue.ts"

const mostAtOnce = 16

/** Delivers what a run's outbox holds, and tells the driver what came of each. */
export const outboxOf = ({ head, mode, run }: Job, owner: Owner, queue: Queue, { fork }: Background) => {
  const underWay = new Set<string>()

  /** What needs code that this layer lacks is left for a worker. */
  const canDeliver = (entry: Outgoing) => {
    if (entry._tag !== "OnSettled" && entry._tag !== "StartTick") return true
    if (!owner.definition || (head && !fits(owner.definition, head))) return false
    return entry._tag === "OnSettled" ? owner.runner !== undefined : mode !== "apply" || entry.child.isManual === true
  }

  /** Those to begin once the state is durable. */
  const due = (state: State): ReadonlyArray<Outgoing> => {
    const entries: Array<Outgoing> = []
    for (const entry of isEmpty(state) || queue.graceOver ? [] : entriesOf(state, (id) => underWay.has(id))) {
      if (underWay.size + entries.length === mostAtOnce) break
      if (canDeliver(entry)) entries.push(entry)
    }
    return entries
  }

  const begin = (entry: Outgoing): void => {
    underWay.add(entry.id)
    const decided = () => void underWay.delete(entry.id)
    fork(
      Effect.map(owner.deliver(run, entry), (draft) =>
        queue.offer({ _tag: "Command", command: { _tag: "Delivered", draft }, decided })
      )
    )
  }

  return { due, begin, isBusy: () => underWay.size > 0 && !queue.graceOver }
}
