import type * as FiberId from "effect/FiberId"
import * as FiberRef from "effect/FiberRef"
import * as FiberRefs from "effect/FiberRefs"
import * as HashMap from "effect/HashMap"
import type { RunRef } from "../domain/Run.ts"

// These are for the `updateRefs` of a fork, which costs far less than `annotateLogs` does.

/** The `uid` of the run that the current fiber works for. */
export const currentRun = FiberRef.unsafeMake<string | undefined>(undefined)

export const annotated =
  (key: string, value: string) =>
  (refs: FiberRefs.FiberRefs, fiberId: FiberId.Runtime): FiberRefs.FiberRefs => {
    const fiberRef = FiberRef.currentLogAnnotations
    const annotations = HashMap.set(FiberRefs.getOrDefault(refs, fiberRef), key, value)
    return FiberRefs.updateAs(refs, { fiberId, fiberRef, value: annotations })
  }

export const workingFor =
  ({ runId, scope, uid }: RunRef) =>
  (refs: FiberRefs.FiberRefs, fiberId: FiberId.Runtime): FiberRefs.FiberRefs =>
    [annotated("scope", scope), annotated("runId", runId)].reduce(
      (sofar, annotate) => annotate(sofar, fiberId),
      FiberRefs.updateAs(refs, { fiberId, fiberRef: currentRun, value: uid })
    )
