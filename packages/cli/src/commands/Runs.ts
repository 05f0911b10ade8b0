import type { RunSummary } from "@effect-swarm/core"
import * as Command from "@effect/cli/Command"
import * as Effect from "effect/Effect"
import * as Flags from "../flags/Flags.ts"
import * as Spending from "../reports/Spending.ts"
import { firstOf, inScope, withRuns } from "../stores/StoredRuns.ts"
import * as Format from "../terminal/Format.ts"
import * as Screen from "../terminal/Screen.ts"

const flags = {
  store: Flags.store,
  scope: Flags.anyScope,
  json: Flags.json,
  status: Flags.choice(
    "status",
    ["running", "suspended", "completed", "partial", "cancelled"],
    "Only runs with this status."
  ),
  definition: Flags.text("definition", "NAME", "Only this definition's runs."),
  search: Flags.text("search", "TEXT", "Only runs with each of these words in their id, scope, definition or goal."),
  archived: Flags.toggle("archived", "List the archived runs instead of the others."),
  limit: Flags.count("limit", "The most runs to list. Defaults to 100.")
}

const rowOf = ({ counts, createdAt, definition, driven, goal, runId, scope, status, usage }: RunSummary) => [
  runId,
  scope,
  definition,
  Format.status(status, driven),
  `${counts.completed}/${Object.values(counts).reduce((sum, count) => sum + count, 0)}`,
  Spending.cost(usage),
  Format.time(createdAt),
  Format.brief(goal ?? "", 80)
]

const tableOf = (runs: ReadonlyArray<RunSummary>) => {
  const goal = runs.some((run) => run.goal !== undefined) ? "GOAL" : ""
  return Format.table([["RUN", "SCOPE", "DEFINITION", "STATUS", "TASKS", "COST", "STARTED", goal], ...runs.map(rowOf)])
}

export const command = Command.make("runs", flags, ({ json, limit = 100, scope, store, ...filters }) =>
  withRuns({ json, store }, (stored) =>
    Effect.gen(function* () {
      const { hasMore, items } = yield* firstOf(limit, (paging) =>
        stored.list({ ...filters, ...inScope(scope), ...paging })
      )
      yield* Screen.report(json, items, items.length > 0 ? tableOf(items) : ["No runs."])
      if (hasMore) yield* Screen.note("There are more. Raise --limit to see them.")
    })
  )
)
