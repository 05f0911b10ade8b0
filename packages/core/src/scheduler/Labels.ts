import type * as FiberId from "effect/FiberId"
import * as FiberRef from "effect/FiberRef"
import * as FiberRefs from "effect/FiberRefs"
import * as HashMap from "effect/HashMap"
import type { RunRef } from "../domain/Run.ts"

// These are for the `updateRefs` of a fork, which costs far less than `annotateLogs` does.

/** The `uid` of the run that the current fiber works for. */
export const currentRun = FiberRef.unsafeMake<string | undefined>(undefined)

export const annotated =
  (labels: Readonly<Record<string, string>>) =>
  (refs: FiberRefs.FiberRefs, fiberId: FiberId.Runtime): FiberRefs.FiberRefs => {
    const fiberRef = FiberRef.currentLogAnnotations
    let annotations = FiberRefs.getOrDefault(refs, fiberRef)
    for (const [name, value] of Object.entries(labels)) annotations = HashMap.set(annotations, name, value)
    return FiberRefs.updateAs(refs, { fiberId, fiberRef, value: annotations })
  }

export const workingFor =
  ({ runId, scope, uid }: RunRef) =>
  (refs: FiberRefs.FiberRefs, fiberId: FiberId.Runtime): FiberRefs.FiberRefs =>
    FiberRefs.updateAs(annotated({ scope, runId })(refs, fiberId), { fiberId, fiberRef: currentRun, value: uid })
