// A schedule is a run with no tasks, whose children are the runs of its ticks.
import type { Draft, Event } from "../domain/Event.ts"
import { Limits } from "../domain/Limits.ts"
import type { RequestOf } from "../domain/Request.ts"
import type { Fired, Schedule, ScheduleState, Skipped } from "../domain/Schedule.ts"
import { quote } from "../text/Format.ts"
import { hash } from "../text/Hash.ts"
import * as Cron from "../values/Cron.ts"
import { accept, type Decided, refuse, type State } from "./State.ts"

const ticksKept = 10

/** Under `catchUp: "none"`, a tick that is later than this was missed. */
const lateness = 60_000

const withTick = ({ ticks }: Schedule, tick: Fired | Skipped) => [tick, ...ticks].slice(0, ticksKept)

/** A range that goes on from the latest joins it. */
const withSkipped = (schedule: Schedule, skipped: Skipped) => {
  const [latest, ...earlier] = schedule.ticks
  if (!latest || !("reason" in latest) || latest.reason !== skipped.reason) return withTick(schedule, skipped)
  const count = latest.count && skipped.count && latest.count + skipped.count
  return [{ ...skipped, at: latest.at, count }, ...earlier]
}

const isRun = (tick: Fired | Skipped, runId: string | undefined): tick is Fired =>
  "runId" in tick && tick.runId === runId

export const apply = (schedule: ScheduleState | undefined, event: Event): ScheduleState | undefined => {
  if (event.type === "schedule.set") {
    const { catchUp, cron, digest, nextAt, overlap, scheduleId, sequence: template, timeZone } = event
    return {
      paused: false,
      ticks: [],
      ...schedule,
      scheduleId,
      cron,
      timeZone,
      overlap,
      catchUp,
      digest,
      nextAt,
      template
    }
  }
  if (!schedule) return undefined
  switch (event.type) {
    case "schedule.paused":
      return { ...schedule, paused: event.paused }
    case "schedule.fired": {
      const { at, manual, nextAt, runId, timestamp: firedAt } = event
      const last: Fired = { at, runId, status: "running", ...(manual && { manual }) }
      return { ...schedule, nextAt, firedAt, last, ticks: withTick(schedule, last) }
    }
    case "schedule.skipped": {
      const { at, count, lastAt, message, nextAt, reason, runId } = event
      const skipped = { at, lastAt, count, reason, message }
      if (runId === undefined) return { ...schedule, nextAt, ticks: withSkipped(schedule, skipped) }
      const ticks = schedule.ticks.filter((tick) => !isRun(tick, runId))
      const last = ticks.find((tick) => "runId" in tick)
      return { ...schedule, last, ticks: withSkipped({ ...schedule, ticks }, skipped) }
    }
    case "child.ended": {
      const { runId, status = "cancelled" } = event
      const ended = <Tick extends Fired | Skipped>(tick: Tick) => (isRun(tick, runId) ? { ...tick, status } : tick)
      return { ...schedule, last: schedule.last && ended(schedule.last), ticks: schedule.ticks.map(ended) }
    }
    default:
      return schedule
  }
}

const runIdOf = ({ scheduleId }: Schedule, at: number, mark = "") =>
  `${scheduleId.length > Limits.idLength - 64 ? hash(scheduleId) : scheduleId}@${new Date(at).toISOString()}${mark}`

const fired = (schedule: Schedule, at: number, nextAt: number | undefined): Draft => ({
  event: { type: "schedule.fired", at, runId: runIdOf(schedule, at), nextAt }
})

const skipped = (fields: Skipped, nextAt: number | undefined): Draft => ({
  event: { type: "schedule.skipped", ...fields, nextAt }
})

const skipAll = (schedule: Schedule, at: number, now: number, reason: Skipped["reason"]) => {
  const { count, last, nextAt } = Cron.ticksUpTo(schedule, at, now)
  return skipped({ at, lastAt: last, count, reason }, nextAt)
}

const isBusy = ({ family }: State, { overlap }: Schedule) => overlap === "skip" && family.children.size > 0

/** When the next tick is due. Ticks that are being caught up on wait for the run before them. */
export const wakeAt = (state: State, schedule: ScheduleState): number => {
  const { catchUp, firedAt = 0, nextAt = Infinity, paused } = schedule
  return paused || (catchUp === "all" && nextAt <= firedAt && isBusy(state, schedule)) ? Infinity : nextAt
}

export const next = (state: State, schedule: ScheduleState, now: number): ReadonlyArray<Draft> => {
  if (state.control.cancelling) return [{ event: { type: "run.settled", status: "cancelled" } }]
  const at = wakeAt(state, schedule)
  if (at > now) return []
  if (isBusy(state, schedule)) return [skipAll(schedule, at, now, "overlap")]
  if (schedule.catchUp === "all") return [fired(schedule, at, Cron.ticker(schedule)(at))]
  const { count, last, nextAt, previous } = Cron.ticksUpTo(schedule, at, now)
  if (schedule.catchUp === "none" && now - last > lateness)
    return [skipped({ at, lastAt: last, count, reason: "outage" }, nextAt)]
  if (previous === undefined) return [fired(schedule, last, nextAt)]
  return [skipped({ at, lastAt: previous, count: count && count - 1, reason: "outage" }, last)]
}

const set = (before: Schedule | undefined, { template, timetable }: RequestOf<"SetSchedule">, now: number): Decided => {
  if (before?.digest === timetable.digest) return accept([])
  const isSame = before?.cron === timetable.cron && before.timeZone === timetable.timeZone
  // A tick that is overdue keeps its turn, and a clock that is behind brings none back.
  const isKept = isSame || (before?.nextAt ?? Infinity) <= now
  const nextAt = isKept ? before?.nextAt : Cron.ticker(timetable)(Math.max(now, before?.last?.at ?? 0))
  return accept([{ event: { type: "schedule.set", ...timetable, nextAt }, body: template }])
}

export const weigh = (
  state: State,
  request: RequestOf<"SetSchedule" | "PauseSchedule" | "TriggerSchedule">,
  now: number
): Decided => {
  const { schedule } = state
  if (request._tag === "SetSchedule" && (schedule || state.sequence === 1)) return set(schedule, request, now)
  if (!schedule) return refuse("It is no schedule.")
  const { last, nextAt = Infinity, paused } = schedule
  if (request._tag === "PauseSchedule") {
    if (paused === request.paused) return accept([])
    const missed = paused && nextAt <= now ? [skipAll(schedule, nextAt, now, "paused")] : []
    return accept([...missed, { event: { type: "schedule.paused", paused: request.paused } }])
  }
  if (isBusy(state, schedule))
    return refuse(`Its last run, ${quote(last?.runId ?? "")}, has not finished, and its overlap is "skip".`)
  const runId = runIdOf(schedule, now, `#${state.sequence + 2}`)
  return accept([{ event: { type: "schedule.fired", at: now, runId, manual: true, nextAt: schedule.nextAt } }])
}
