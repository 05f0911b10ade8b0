import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Runtime from "effect/Runtime"
import * as Scope from "effect/Scope"
import type { DriverError } from "../domain/RunErrors.ts"
import { Journal } from "../services/Journal.ts"
import { Timeouts } from "../services/Timeouts.ts"
import type { Queue } from "./Queue.ts"

type Services = Journal | Scope.Scope

/** What a driver does on the side. It ends with the driver's scope, and its failure is the driver's. */
export const backgroundOf = (runtime: Runtime.Runtime<Services>, queue: Queue) => {
  const [scope, setTimeout] = [Context.get(runtime.context, Scope.Scope), Context.get(runtime.context, Timeouts)]
  const timeouts = new Set<() => void>()
  return {
    fork: (effect: Effect.Effect<unknown, DriverError, Services>): void =>
      void Runtime.runFork(runtime, Effect.forkIn(Effect.catchAllCause(effect, queue.fail), scope)),
    /** Gives the function that cancels it. */
    after: (millis: number, ring: () => void): (() => void) => {
      const stop = setTimeout(millis, () => timeouts.delete(stop) && ring())
      timeouts.add(stop)
      return () => timeouts.delete(stop) && stop()
    },
    cancelTimeouts: () => timeouts.forEach((stop) => stop())
  }
}

export type Background = ReturnType<typeof backgroundOf>
