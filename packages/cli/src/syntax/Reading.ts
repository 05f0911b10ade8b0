import * as Options from "@effect/cli/Options"
import { anyScope, choice, count, json, store, text, toggle } from "../Flags.ts"
import { handledBy, maybe, oneRun } from "./Common.ts"

const make = handledBy(() => import("../commands/Reading.ts"))

const newestRun = { ...oneRun, run: maybe("run", "The run's id. Defaults to the scope's newest run.") }

export const reading = [
  make(
    "runs",
    {
      store,
      scope: anyScope,
      json,
      status: choice(
        "status",
        ["running", "suspended", "completed", "partial", "cancelled"],
        "Only runs with this status."
      ),
      definition: text("definition", "NAME", "Only this definition's runs."),
      archived: toggle("archived", "List the archived runs instead of the others."),
      limit: count("limit", "The most runs to list. Defaults to 100.")
    },
    (_) => _.runs
  ),
  make("show", { ...newestRun, task: text("task", "TASK", "Show this task or agent in full.") }, (_) => _.show),
  make(
    "events",
    {
      ...newestRun,
      follow: Options.withAlias(toggle("follow", "Go on until the run finishes or suspends."), "f"),
      after: count("after", "Start after this sequence number.", 0),
      bodies: toggle("bodies", "Include prompts, messages and outputs.")
    },
    (_) => _.events
  ),
  make("approvals", { ...oneRun, scope: anyScope }, (_) => _.approvals)
] as const
