import type { Runs, Swarm } from "@effect-swarm/core"
import * as Command from "@effect/cli/Command"
import * as Effect from "effect/Effect"
import * as Flags from "../flags/Flags.ts"
import * as ScheduleReport from "../reports/ScheduleReport.ts"
import { now, withRuns } from "../stores/StoredRuns.ts"
import { refuse } from "../terminal/CommandError.ts"
import * as Screen from "../terminal/Screen.ts"

const flags = {
  store: Flags.store,
  scope: Flags.text("scope", "SCOPE", `The schedule's scope. Defaults to "${Flags.defaultScope}".`),
  json: Flags.json,
  by: Flags.by,
  scheduleId: Flags.word("schedule", "The schedule's id."),
  pause: Flags.toggle("pause", "Skip its ticks until --unpause."),
  unpause: Flags.toggle("unpause", "Let its ticks start runs again."),
  runNow: Flags.toggle("run-now", "Have a worker start a run now, even while it is paused."),
  remove: Flags.toggle("remove", "Remove it. The runs that it started go on.")
}

type Input = Command.Command.ParseConfig<typeof flags>

const queued = "The request is stored, but the schedule's driver has not taken it yet. The next driver will."

const change = Effect.fnUntraced(function* (runs: Runs.Runs, key: Swarm.ScheduleKey, input: Input) {
  const { by, pause, remove, runNow } = input
  const name = `Schedule ${key.scheduleId}`
  if (remove) {
    const removed = yield* runs.unschedule(key, { by })
    const text = removed
      ? `${name} is removed. The runs that it started go on.`
      : `Nothing changed: the scope ${key.scope} has no schedule ${key.scheduleId}.`
    return { outcome: { status: "accepted", ...(!removed && { unchanged: true }) }, text }
  }
  if (runNow) {
    const outcome = yield* runs.triggerSchedule(key, { by })
    return { outcome, text: `${name} has asked for run ${outcome.runId}, which a worker starts.` }
  }
  const outcome = yield* (pause ? runs.pauseSchedule : runs.unpauseSchedule)(key, { by })
  const text = outcome.unchanged
    ? `Nothing changed: schedule ${key.scheduleId} was ${pause ? "already" : "not"} paused.`
    : `${name} is ${pause ? "paused, and its ticks are skipped until --unpause" : "no longer paused"}.`
  return { outcome, text }
})

export const command = Command.make("schedule", flags, (input) =>
  Effect.gen(function* () {
    const key = { scope: input.scope ?? Flags.defaultScope, scheduleId: input.scheduleId }
    const changes = [input.pause, input.unpause, input.runNow, input.remove].filter(Boolean).length
    if (changes > 1) return yield* refuse("Give at most one of --pause, --unpause, --run-now and --remove.")
    if (changes === 0) {
      const [schedule, time] = yield* withRuns(input, (runs) => Effect.zip(runs.getSchedule(key), now))
      const lines = ScheduleReport.describe(schedule, time)
      return yield* Screen.report(input.json, schedule, lines)
    }
    const { outcome, text } = yield* withRuns(input, (runs) => change(runs, key, input))
    yield* Screen.report(input.json, { ...key, ...outcome }, [
      outcome.status === "queued" ? queued : Screen.oneLine(text)
    ])
  })
)
