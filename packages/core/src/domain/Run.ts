import * as Schema from "effect/Schema"

/** Names a run. Scopes never see each other. */
export interface RunKey {
  readonly scope: string
  readonly runId: string
}

/** Names one life of a run id: an id that is used again after a prune gets another `uid`. */
export interface RunRef extends RunKey {
  readonly uid: string
}

export const FinishedStatus = Schema.Literal("completed", "partial", "cancelled")
export type FinishedStatus = typeof FinishedStatus.Type

export const RunStatus = Schema.Literal("running", "suspended", ...FinishedStatus.literals)
export type RunStatus = typeof RunStatus.Type

export const isFinished = (status: RunStatus): status is FinishedStatus =>
  status !== "running" && status !== "suspended"

/** At most `concurrency` of the runs with this key are under way at once, and they start in the order of their creation. */
export const RunQueue = Schema.Struct({ key: Schema.String, concurrency: Schema.Number })
export type RunQueue = typeof RunQueue.Type

export const keyOf = ({ runId, scope }: RunKey): RunKey => ({ scope, runId })

export const refOf = ({ runId, scope, uid }: RunRef): RunRef => ({ scope, runId, uid })

/** Not from Effect's `Random`, which a seed could make the same in two processes. */
export const newUid = (): string => crypto.randomUUID().replaceAll("-", "")
