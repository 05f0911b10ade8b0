import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { CommandError, messageOf } from "./CommandError.ts"

/** A flag's JSON, or nothing if the flag is absent. The engine checks its shape. */
export const json = (flag: string, text: string | undefined): Effect.Effect<any, CommandError> =>
  Effect.try({
    try: () => (text === undefined ? undefined : JSON.parse(text)),
    catch: (error) =>
      new CommandError({ message: `--${flag} takes JSON, in which text needs double quotes: ${messageOf(error)}` })
  })

const units: Readonly<Record<string, string>> = {
  ms: "millis",
  s: "seconds",
  m: "minutes",
  h: "hours",
  d: "days",
  w: "weeks"
}

const millisIn = (text: string): number | undefined => {
  const [, amount, unit = ""] = /^(\d+(?:\.\d+)?) ?([a-z]+)$/.exec(text) ?? []
  return Option.getOrUndefined(
    Option.map(Duration.decodeUnknown(`${amount} ${units[unit] ?? unit}`), Duration.toMillis)
  )
}

/** A flag's duration in milliseconds, or nothing if the flag is absent. */
export const duration = (flag: string, text: string | undefined): Effect.Effect<number | undefined, CommandError> => {
  if (text === undefined) return Effect.succeed(undefined)
  const millis = text === "0" ? 0 : millisIn(text)
  return millis === undefined
    ? new CommandError({ message: `--${flag} takes a number with its unit (500ms, 30s, "5 minutes"), not "${text}".` })
    : Effect.succeed(millis)
}

/** Only forms with one meaning are taken: no local times, and no 31 February. */
export const moment = (flag: string, text: string, now: number): Effect.Effect<number, CommandError> => {
  const age = millisIn(text.replace(/ ago$/, ""))
  if (age !== undefined) return Effect.succeed(Math.max(0, now - age))
  const day = /^(\d{4}-\d\d-\d\d)(T[\d:.]+(Z|[+-]\d\d:\d\d))?$/.exec(text)?.[1]
  const time = Date.parse(text)
  if (day && !Number.isNaN(time) && new Date(day).toISOString().startsWith(day)) return Effect.succeed(time)
  return new CommandError({
    message: `--${flag} takes a UTC day (2026-01-31), a time with its zone (2026-01-31T09:00Z) or an age (30d, "12 hours"), not "${text}".`
  })
}
