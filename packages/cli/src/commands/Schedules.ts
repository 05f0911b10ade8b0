import * as Command from "@effect/cli/Command"
import * as Effect from "effect/Effect"
import * as Flags from "../flags/Flags.ts"
import * as LeftOut from "../reports/LeftOut.ts"
import * as ScheduleReport from "../reports/ScheduleReport.ts"
import { firstOf, inScope, now, withRuns } from "../stores/StoredRuns.ts"
import * as Screen from "../terminal/Screen.ts"

const flags = {
  store: Flags.store,
  scope: Flags.anyScope,
  json: Flags.json,
  definition: Flags.text("definition", "NAME", "Only this definition's schedules."),
  limit: Flags.count("limit", "The most schedules to list. Defaults to 100.")
}

export const command = Command.make("schedules", flags, ({ definition, limit = 100, ...input }) =>
  withRuns(input, (runs) =>
    Effect.gen(function* () {
      const { hasMore, items, unreadable } = yield* firstOf(limit, (paging) =>
        runs.listSchedules({ definition, ...inScope(input.scope), ...paging })
      )
      yield* Screen.report(
        input.json,
        items,
        items.length > 0 ? ScheduleReport.table(items, yield* now) : ["No schedules."]
      )
      yield* LeftOut.note(unreadable, "schedule")
      if (hasMore) yield* Screen.note("There are more. Raise --limit to see them.")
    })
  )
)
