import type { ScheduleInfo } from "@effect-swarm/core"
import * as Format from "../terminal/Format.ts"
import { oneLine } from "../terminal/Screen.ts"

type Tick = ScheduleInfo["ticks"][number]

type Skipped = Extract<Tick, { readonly reason: string }>

const reasons: Record<Skipped["reason"], string> = {
  overlap: "the run before had not finished",
  outage: "no worker was there",
  paused: "it was paused",
  failed: "the run could not start"
}

const isSkipped = (tick: Tick): tick is Skipped => "reason" in tick

const why = ({ count, reason }: Skipped) =>
  `${count === undefined ? "over 1,000 ticks" : Format.plural(count, "tick")}: ${reasons[reason]}`

/** A worker may take a moment to fire a tick. */
const grace = 10_000

const nextOf = ({ nextAt, paused }: ScheduleInfo, now: number) => {
  if (paused) return "paused"
  if (nextAt === undefined) return "never"
  return `${Format.time(nextAt)}${nextAt + grace < now ? " (overdue)" : ""}`
}

export const table = (schedules: ReadonlyArray<ScheduleInfo>, now: number): Array<string> =>
  Format.sparseTable(
    ["SCHEDULE", "SCOPE", "DEFINITION", "CRON", "ZONE", "NEXT", "LAST", "LAST SKIPPED"],
    schedules.map((schedule) => {
      const { cron, definition, last, scheduleId, scope, ticks, timeZone } = schedule
      const skipped = ticks.find(isSkipped)
      return [
        scheduleId,
        scope,
        definition,
        cron,
        timeZone,
        nextOf(schedule, now),
        last ? `${Format.time(last.at)} ${last.status}` : "none",
        skipped ? `${Format.time(skipped.lastAt)} ${why(skipped)}` : ""
      ]
    })
  )

const tickRow = (tick: Tick) => {
  if (!isSkipped(tick)) return [Format.time(tick.at), tick.status, `${tick.runId}${tick.manual ? " (run now)" : ""}`]
  const { at, lastAt, message } = tick
  const range = lastAt === at ? Format.time(at) : `${Format.time(at)} to ${Format.time(lastAt)}`
  return [range, "skipped", `${why(tick)}${message === undefined ? "" : `. ${Format.brief(message, 400)}`}`]
}

export const describe = (schedule: ScheduleInfo, now: number): Array<string> => {
  const { catchUp, cron, definition, overlap, scheduleId, ticks, timeZone } = schedule
  return [
    oneLine(`Schedule ${scheduleId}: ${Format.quoted(cron)} in ${timeZone}. Next tick: ${nextOf(schedule, now)}.`),
    oneLine(`Definition ${definition}. Overlap: ${overlap}. Catch-up: ${catchUp}.`),
    "",
    ...(ticks.length > 0 ? Format.table([["TICK", "STATUS", "RUN"], ...ticks.map(tickRow)]) : ["No tick is on record."])
  ]
}
