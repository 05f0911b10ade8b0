import type { Effect } from "effect/Effect"
import type { ContextField } from "../definition/Infer.ts"
import type { Budget } from "../definition/TaskOptions.ts"
import type { InvalidGraph, RequestRefused, ScheduleNotFound, WaitError, InvalidInput } from "../domain/RunErrors.ts"
import type { CatchUp, Overlap } from "../domain/Schedule.ts"
import type { Page, ScheduleInfo } from "../domain/Snapshot.ts"
import type { ListError, ListOptions, Outcome, RequestOptions, Scoped } from "./RunsTypes.ts"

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

export type ScheduleListOptions = Pick<ListOptions, "scope" | "definition" | "cursor" | "limit">

export type ScheduleError = WaitError | InvalidInput | RequestRefused | ScheduleNotFound

export type SetScheduleError = ScheduleError | InvalidGraph

/** What can be done with stored schedules, from any process. */
export interface Schedules {
  readonly getSchedule: (key: ScheduleKey) => Effect<ScheduleInfo, ListError | ScheduleNotFound>
  /** Newest first. A swarm lists its own by default. */
  readonly listSchedules: Scoped<ScheduleListOptions, Effect<Page<ScheduleInfo>, ListError>>
  /** Its ticks are skipped until `unpauseSchedule`. */
  readonly pauseSchedule: (key: ScheduleKey, options?: RequestOptions) => Effect<Outcome, ScheduleError>
  readonly unpauseSchedule: (key: ScheduleKey, options?: RequestOptions) => Effect<Outcome, ScheduleError>
  /** Starts a run now, even while it is paused, and gives that run's id once it is accepted. */
  readonly triggerSchedule: (
    key: ScheduleKey,
    options?: RequestOptions
  ) => Effect<Outcome & { readonly runId?: string }, ScheduleError>
  /** Removes it, and says whether it was there. The runs that it started go on. */
  readonly unschedule: (
    key: ScheduleKey,
    options?: RequestOptions
  ) => Effect<boolean, Exclude<ScheduleError, ScheduleNotFound>>
}
