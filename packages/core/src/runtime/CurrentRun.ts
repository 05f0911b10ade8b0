// Whether code is working for a run, so that it can be kept from waiting for that run's end. A fiber has the run in its
// context. An async function has it on its stack, as a frame named for the run, which V8 follows across each `await`.
// AsyncLocalStorage would slow every promise of the process, and would leak into other fibers through Effect's scheduler.
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"

export const framesOf = (uid: string) => {
  const call = <A>(handler: () => A) => handler()
  const follow = async <A>(promise: PromiseLike<A>) => await promise
  for (const frame of [call, follow]) Object.defineProperty(frame, "name", { value: uid })
  return { uid, call, follow }
}

export class CurrentRun extends Context.Reference<CurrentRun>()("@effect-swarm/core/CurrentRun", {
  defaultValue: () => framesOf("none")
}) {}

interface Stacks {
  stackTraceLimit?: number | undefined
  prepareStackTrace?: ((error: Error, frames: Array<any>) => unknown) | undefined
}

/** Whether a handler of the run is calling, or is waiting for the caller. */
export const isOnStack = (uid: string): boolean => {
  const v8: Function & Stacks = Error
  const { prepareStackTrace, stackTraceLimit } = v8
  v8.stackTraceLimit = 100
  v8.prepareStackTrace = (_, frames) => frames.some((frame) => frame.getFunctionName() === uid) && uid
  const { stack } = new Error()
  Object.assign(v8, { prepareStackTrace, stackTraceLimit })
  return stack === uid
}

export const worksFor = (uid: string): Effect.Effect<boolean> =>
  Effect.map(CurrentRun, (current) => current.uid === uid || isOnStack(uid))
