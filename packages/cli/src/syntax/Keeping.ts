import * as Options from "@effect/cli/Options"
import { count, filled, json, store, text, toggle } from "../Flags.ts"
import { handledBy, maybe, oneRun } from "./Common.ts"

const make = handledBy(() => import("../commands/Keeping.ts"))

export const keeping = [
  make("archive", oneRun, (_) => _.archive),
  make("restore", oneRun, (_) => _.restore),
  make(
    "prune",
    {
      store,
      scope: text("scope", "SCOPE", "Only this scope. Needed, or --all-scopes, if there are old runs in other scopes."),
      allScopes: toggle("all-scopes", "Remove the runs of every scope."),
      json,
      before: filled("before").pipe(
        Options.withPseudoName("TIME"),
        Options.withDescription('Runs that finished before 2026-01-31 (UTC), 2026-01-31T09:00Z, or "30 days" ago.')
      ),
      limit: count("limit", "The most runs to remove, oldest first. Defaults to 100.")
    },
    (_) => _.prune
  ),
  make("export", oneRun, (_) => _.exportRun),
  make("import", { store, json, file: maybe("file", "An export. Defaults to stdin.") }, (_) => _.importRun),
  make(
    "migrate",
    { store, json, grantTo: text("grant-to", "ROLE", "A Postgres role that may then use the store.") },
    (_) => _.migrate
  )
] as const
