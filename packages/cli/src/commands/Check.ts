import { SwarmStore } from "@effect-swarm/core"
import * as Args from "@effect/cli/Args"
import * as Command from "@effect/cli/Command"
import * as Effect from "effect/Effect"
import * as Server from "../drivers/Server.ts"
import * as Flags from "../flags/Flags.ts"
import * as Modules from "../modules/Modules.ts"
import * as Misfits from "../stores/Misfits.ts"
import * as Stores from "../stores/Stores.ts"
import * as Format from "../terminal/Format.ts"
import * as Screen from "../terminal/Screen.ts"

const flags = {
  store: Flags.store,
  scope: Flags.anyScope,
  json: Flags.json,
  modules: Args.atLeast(Flags.module, 1),
  model: Flags.text("model", "PROVIDER:MODEL", "The --model that the workers will have. It is not called."),
  ignored: Flags.texts("ignore", "NAME", "Leave out this definition, which other code drives. Give it once for each.")
}

type Misfit = Misfits.RunMisfit | Misfits.ScheduleMisfit

const rowOf = (misfit: Misfit) => {
  const { definition, scope } = misfit
  if ("scheduleId" in misfit) return ["schedule", misfit.scheduleId, scope, definition, ""]
  const { runId, status } = misfit
  return ["run", runId, scope, definition, SwarmStore.isFinished(status) ? `${status} (ending)` : status]
}

const most = 20

const blockOf = ([reason, misfits]: readonly [string, ReadonlyArray<Misfit>]) => [
  Screen.oneLine(reason),
  ...Format.table([["KIND", "ID", "SCOPE", "DEFINITION", "STATUS"], ...misfits.slice(0, most).map(rowOf)]).map(
    (line) => `  ${line}`
  ),
  ...(misfits.length > most ? [`  … and ${Format.number(misfits.length - most)} more, which --json gives.`] : []),
  ""
]

export const command = Command.make("check", flags, ({ ignored, json, model, modules, scope, store }) =>
  Effect.gen(function* () {
    const definitions = (yield* Effect.forEach(modules, Modules.load)).flatMap(Server.swarmsOf)
    const found = Misfits.find({ definitions, ignored, model }, scope)
    const { runs, schedules } = yield* Effect.provide(found, Stores.asItIs(store))
    const ok = runs.length + schedules.length === 0
    if (!ok) process.exitCode = 1
    const byReason = new Map<string, Array<Misfit>>()
    for (const misfit of [...schedules, ...runs])
      if (!byReason.get(misfit.reason)?.push(misfit)) byReason.set(misfit.reason, [misfit])
    yield* Screen.report(json, { ok, runs, schedules }, [
      ...[...byReason].flatMap(blockOf),
      ok
        ? "This code can drive every unfinished run and every schedule."
        : `This code cannot drive ${Format.plural(runs.length, "run")} and ${Format.plural(schedules.length, "schedule")}.`
    ])
  })
)
