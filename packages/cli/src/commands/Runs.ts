import type { RunSummary } from "@effect-swarm/core"
import * as Command from "@effect/cli/Command"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import * as Flags from "../flags/Flags.ts"
import { allOf, inScope, withRuns } from "../stores/StoredRuns.ts"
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
  archived: Flags.toggle("archived", "List the archived runs instead of the others."),
  limit: Flags.count("limit", "The most runs to list. Defaults to 100.")
}

const rowOf = ({ counts, createdAt, definition, driven, runId, scope, status, usage }: RunSummary) => [
  runId,
  scope,
  definition,
  status === "running" && !driven ? "running (no driver)" : status,
  `${counts.completed}/${Object.values(counts).reduce((sum, count) => sum + count, 0)}`,
  // Tokens with no cost may have no known price, and must not look free.
  usage.usd === 0 && usage.tokens > 0 ? "-" : Format.dollars(usage.usd),
  Format.time(createdAt)
]

export const command = Command.make("runs", flags, ({ archived, definition, limit = 100, scope, status, ...input }) =>
  withRuns(input, (stored) =>
    Effect.gen(function* () {
      const pages = allOf((cursor) =>
        stored.list({ archived, definition, ...inScope(scope), status, cursor, limit: Math.min(limit + 1, 1000) })
      )
      const found = [...(yield* Stream.runCollect(Stream.take(pages, limit + 1)))]
      const shown = found.slice(0, limit)
      const header = ["RUN", "SCOPE", "DEFINITION", "STATUS", "TASKS", "COST", "STARTED"]
      yield* Screen.report(
        input.json,
        shown,
        shown.length > 0 ? Format.table([header, ...shown.map(rowOf)]) : ["No runs."]
      )
      if (found.length > limit) yield* Screen.note("There are more. Raise --limit to see them.")
    })
  )
)
