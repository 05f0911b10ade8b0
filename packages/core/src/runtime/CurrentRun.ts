// Whether code is working for a run, so that it can be kept from waiting for that run's end. A fiber has the run in its
// context. An async function has it on its stack, as a frame named for the run, which V8 follows across each `await`.
// AsyncLocalStorage would slow every promise of the process, and would leak into other fibers through Effect's scheduler.
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"

export const framesOf = (uid: string) => ({
  uid,
  call: Object.defineProperty(<A>(handler: () => A) => handler(), "name", { value: uid }),
  follow: Object.defineProperty(async <A>(promise: PromiseLike<A>) => await promise, "name", { value: uid })
})

export class CurrentRun extends Context.Reference<CurrentRun>()("@effect-swarm/core/CurrentRun", {
  defaultValue: () => framesOf("none")
}) {}

/** Whether a handler of the run is calling, or is waiting for the caller. */
export const isOnStack = (uid: string): boolean => {
  const { prepareStackTrace, stackTraceLimit } = Error
  const holder: { stack?: unknown } = {}
  Error.stackTraceLimit = 100
  Error.prepareStackTrace = (_, frames) => frames.some((frame) => frame.getFunctionName() === uid)
  try {
    Error.captureStackTrace(holder)
    return holder.stack === true
  } finally {
    Object.assign(Error, { prepareStackTrace, stackTraceLimit })
  }
}

export const worksFor = (uid: string): Effect.Effect<boolean> =>
  Effect.map(CurrentRun, (current) => current.uid === uid || isOnStack(uid))
