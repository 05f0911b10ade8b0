import type { Runs } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import * as Format from "../terminal/Format.ts"
import * as Screen from "../terminal/Screen.ts"

const most = 20

/** Says on stderr that a list is not whole, so that its JSON stays an array. */
export const note = (unreadable: ReadonlyArray<Runs.Unreadable>, noun = "run"): Effect.Effect<void> => {
  if (unreadable.length === 0) return Effect.void
  const lines = [
    `This list leaves out ${Format.plural(unreadable.length, noun)} that cannot be read:`,
    ...unreadable
      .slice(0, most)
      .map(({ message, runId, scope }) => `  ${Format.name(runId)}, in the scope ${Format.name(scope)}: ${message}`),
    ...(unreadable.length > most ? [`  … and ${Format.number(unreadable.length - most)} more.`] : [])
  ]
  return Screen.note(lines.map(Screen.oneLine).join("\n"))
}
