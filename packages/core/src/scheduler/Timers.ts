import * as Effect from "effect/Effect"
import { continuesOf } from "../domain/Task.ts"
import * as Machine from "../machine/Machine.ts"
import type { Chores } from "./Chores.ts"
import type { Signal } from "./Signal.ts"
import type { Tenure } from "./Tenure.ts"

/** A timer is a time of day, which the clock may be set past, so a distant one is looked at again each day. */
const longestWait = 24 * 3_600_000

/**
 * What will signal a driver later: its next timer, the end of a drain's grace, and each conversation that a task awaits
 * from another run. It gives the function that brings them in step with the state as of a time.
 */
export const make = ({ agenda, inherit, state, timers, timing }: Tenure, chores: Chores): ((now: number) => void) => {
  const heirs = new Set<string>()
  let armedFor = Infinity
  let disarm: (() => void) | undefined
  let inGrace = false

  const arm = (at: number) => {
    armedFor = at
    disarm?.()
    disarm = chores.after(Math.min(longestWait, at - timers.now()), () => {
      armedFor = Infinity
      agenda.signal({ _tag: "Timer" })
    })
  }

  return (now) => {
    const timer = Machine.nextTimer(state, now) ?? Infinity
    if (timer < armedFor) arm(timer)
    if (agenda.draining && !inGrace) chores.after(timing.drainGrace, () => agenda.signal({ _tag: "GraceOver" }))
    inGrace = agenda.draining
    for (const { id: taskId, plan } of state.tasks.heirs) {
      const from = continuesOf(plan)
      if (!from || heirs.has(taskId)) continue
      heirs.add(taskId)
      const outcome = Effect.match(inherit(from), {
        onFailure: (error): Signal => ({ _tag: "Failure", error }),
        onSuccess: (messages): Signal => ({ _tag: "Command", command: { _tag: "Inherit", taskId, messages } })
      })
      chores.start(Effect.map(outcome, agenda.signal))
    }
  }
}
