import type { ContextField } from "../definition/Infer.ts"
import type { Budget } from "../definition/TaskOptions.ts"
import type { InvalidGraph, RequestRefused, ScheduleNotFound, WaitError, InvalidInput } from "../domain/RunErrors.ts"
import type { CatchUp, Overlap } from "../domain/Schedule.ts"

export interface ScheduleKey {
  readonly scope: string
  readonly scheduleId: string
}

export type ScheduleOptions<T, C> = ScheduleKey & {
  /** Five fields, or six with the seconds first, or a name such as `@daily`. */
  readonly cron: string
  /** An IANA name. Defaults to UTC. */
  readonly timeZone?: string | undefined
  readonly tasks: ReadonlyArray<T>
  /** For each tick's run, as are `labels` and `context`. */
  readonly budget?: Budget | undefined
  readonly labels?: Readonly<Record<string, string>> | undefined
  /** What a tick does while the last run is unfinished. Defaults to `skip`. */
  readonly overlap?: Overlap | undefined
  /** Which of the ticks that no worker was there for get a run. Defaults to `latest`. */
  readonly catchUp?: CatchUp | undefined
  readonly by?: string | undefined
} & ContextField<C>

export type ScheduleError = WaitError | InvalidInput | RequestRefused | ScheduleNotFound

export type SetScheduleError = ScheduleError | InvalidGraph
