import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as FiberMap from "effect/FiberMap"
import type * as Scope from "effect/Scope"
import { continuesOf } from "../domain/Task.ts"
import * as Machine from "../machine/Machine.ts"
import type { Signal } from "./Signal.ts"
import type { Tenure } from "./Tenure.ts"

/** A longer sleep than about 24 days would never end, so a distant timer is set again each day. */
const longestSleep = 24 * 3_600_000

/**
 * The fibers that will signal a driver later: its next timer, the end of a drain's grace, and each conversation that a
 * task awaits from another run. It gives the function that brings them in step with the state as of a time.
 */
export const make = ({
  agenda,
  inherit,
  state,
  timing
}: Tenure): Effect.Effect<(now: number) => Effect.Effect<void>, never, Scope.Scope> =>
  Effect.map(FiberMap.make<string>(), (fibers) => {
    const started = new Set<string>()
    let armedFor = Infinity

    const once = (name: string, signal: Effect.Effect<Signal>) => {
      started.add(name)
      return FiberMap.run(fibers, name, Effect.map(signal, agenda.signal))
    }

    const arm = (at: number) =>
      Effect.flatMap(Clock.currentTimeMillis, (now) => {
        const ring = Effect.sync(() => {
          armedFor = Infinity
          agenda.signal({ _tag: "Timer" })
        })
        armedFor = at
        return FiberMap.run(fibers, "timer", Effect.delay(ring, Math.min(longestSleep, Math.max(1, at - now))))
      })

    return Effect.fnUntraced(function* (now: number) {
      const timer = Machine.nextTimer(state, now) ?? Infinity
      if (timer < armedFor) yield* arm(timer)
      if (agenda.draining && !started.has("grace")) {
        yield* once("grace", Effect.delay(Effect.succeed({ _tag: "GraceOver" }), timing.drainGrace))
      }
      for (const { id: taskId, plan } of state.tasks.heirs) {
        const from = continuesOf(plan)
        if (!from || started.has(`heir ${taskId}`)) continue
        const outcome = Effect.match(inherit(from), {
          onFailure: (error): Signal => ({ _tag: "Failure", error }),
          onSuccess: (messages): Signal => ({ _tag: "Command", command: { _tag: "Inherit", taskId, messages } })
        })
        yield* once(`heir ${taskId}`, outcome)
      }
    })
  })
