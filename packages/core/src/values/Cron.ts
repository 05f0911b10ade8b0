import { Cron } from "croner"
import { InvalidInput } from "../domain/RunErrors.ts"
import type { Timetable } from "../domain/Schedule.ts"
import { quote } from "../text/Format.ts"
import { toTaskError } from "./Thrown.ts"

type Pattern = Pick<Timetable, "cron" | "timeZone">

const mostCounted = 1000

/** Gives the function that finds the first tick after a time. */
export const ticker = ({ cron, timeZone }: Pattern) => {
  const parsed = new Cron(cron, { timezone: timeZone, mode: "5-or-6-parts" })
  return (after: number): number | undefined => parsed.nextRun(new Date(after))?.getTime()
}

/** The ticks from `first`, which is one, up to `now`. However many there are, it looks at a few thousand at most. */
export const ticksUpTo = (pattern: Pattern, first: number, now: number) => {
  const after = ticker(pattern)
  const walk = (from: number, most: number) => {
    const ticks = [from]
    let nextAt = after(from)
    for (; nextAt !== undefined && nextAt <= now && ticks.length < most; nextAt = after(nextAt)) ticks.push(nextAt)
    return { previous: ticks.at(-2), last: ticks.at(-1) ?? from, count: ticks.length, nextAt }
  }
  const counted = walk(first, mostCounted)
  if ((counted.nextAt ?? Infinity) > now) return counted
  for (let span = 1000; ; span *= 2) {
    const latest = walk(after(now - span) ?? Infinity, Infinity)
    if (latest.previous !== undefined) return { ...latest, count: undefined }
  }
}

/** Throws `InvalidInput` unless the pattern has a tick after `now`. */
export const check = (pattern: Pattern, now: number): void => {
  const refusal = (field: keyof Pattern, message: string) =>
    new InvalidInput({
      message: `${field} is ${quote(pattern[field])}: ${message}`,
      issues: [{ path: [field], message }]
    })
  try {
    new Intl.DateTimeFormat("en", { timeZone: pattern.timeZone }).format(0)
  } catch {
    throw refusal("timeZone", 'there is no such time zone. Give an IANA name, such as "Europe/Paris".')
  }
  const hint = 'Give five fields, as in "30 2 * * *", or six with the seconds first.'
  // Croner would take a colon for a single date, and would offer a seventh field.
  if (pattern.cron.includes(":") || !/^\s*(@\w+|(\S+\s+){4,5}\S+)\s*$/.test(pattern.cron))
    throw refusal("cron", `it is no cron expression. ${hint}`)
  let first: number | undefined
  try {
    first = ticker(pattern)(now)
  } catch (thrown) {
    throw refusal("cron", `${toTaskError(thrown).message.replace(/^CronPattern: |\.$/g, "")}. ${hint}`)
  }
  if (first === undefined) throw refusal("cron", "it names no time that will ever come.")
}
