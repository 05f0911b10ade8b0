import type { RunKey, Runs, RunStatus, RunSummary, TaskEntry, TaskError } from "@effect-swarm/core"
import * as Chunk from "effect/Chunk"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import * as Advice from "../Advice.ts"
import * as Colonies from "../Colonies.ts"
import { defaultScope, type Settings } from "../Flags.ts"
import * as Format from "../Format.ts"
import * as Outcome from "../Outcome.ts"
import * as Screen from "../Screen.ts"
import { allOf, givenKey, inScope, refuse, type RunInput, withRuns } from "./Common.ts"

const collect = <A, E>(stream: Stream.Stream<A, E>) => Effect.map(Stream.runCollect(stream), Chunk.toArray)

const keyOrNewest = (input: RunInput, stored: Runs.Runs) =>
  Effect.gen(function* () {
    const { scope = defaultScope } = input
    const key: RunKey | undefined =
      (yield* givenKey(input)) ?? (yield* stored.list({ scope, archived: false, limit: 1 })).items[0]
    if (key) return { scope, runId: key.runId }
    return yield* refuse(`The scope "${scope}" has no runs. Check --store and --scope.`)
  })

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

interface RunsInput extends Settings {
  readonly status: RunStatus | undefined
  readonly definition: string | undefined
  readonly archived: boolean
  readonly limit: number | undefined
}

export const runs = ({ archived, definition, limit = 100, scope, status, ...input }: RunsInput) =>
  withRuns(input, (stored) =>
    Effect.gen(function* () {
      const pages = allOf((cursor) =>
        stored.list({ archived, definition, ...inScope(scope), status, cursor, limit: Math.min(limit + 1, 1000) })
      )
      const found = yield* collect(Stream.take(pages, limit + 1))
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

const detailOf = ({ error, result, status, waitingFor }: TaskEntry) =>
  waitingFor && !error
    ? Format.waiting(status, waitingFor)
    : Format.brief(result ? Outcome.valueOf(result.output) : error ? Format.error(error) : "")

const taskTable = (tasks: ReadonlyArray<TaskEntry>) => {
  const rows = tasks.map((entry) => {
    const { attempt, result, status, task } = entry
    return [
      task.id,
      "agent" in task ? task.agent : task.reducer,
      Outcome.marked(status, result),
      String(attempt),
      detailOf(entry)
    ]
  })
  return Format.table([["TASK", "BINDING", "STATUS", "ATTEMPT", "RESULT"], ...rows])
}

const describeRun = (input: Settings, stored: Colonies.Stored) => {
  const { colony, run, tasks } = stored
  const origin = run.forkedFrom === undefined ? "" : `, as a fork of ${run.forkedFrom}`
  return [
    Outcome.headline(stored),
    Screen.oneLine(
      `Definition ${run.definition}, version ${run.version}. Started ${Format.time(run.createdAt)}${origin}.`
    ),
    ...(colony ? Colonies.describe(colony) : ["", ...taskTable(tasks)]),
    ...(colony?.output === undefined ? [] : ["", Outcome.labelled("Output", colony.output)]),
    ...Advice.waits(input, stored)
  ]
}

const causesOf = (error: TaskError | undefined): Array<string> =>
  error ? [Format.error(error), ...(error.stack?.match(/^ +at .*/gm) ?? []), ...causesOf(error.cause)] : []

const describeTask = ({ attempt, error, result, status, task, trimmed, usage }: TaskEntry) => [
  Outcome.labelled("Task", task),
  Outcome.labelled("Status", `${status}, attempt ${attempt}`),
  ...(usage ? [Outcome.labelled("Spent", Format.spend(usage))] : []),
  ...(result ? [Outcome.labelled(Outcome.marked("Output", result), result.output)] : []),
  ...(trimmed ? [Outcome.labelled("Trimmed", "Its model was sent less than the whole conversation.")] : []),
  ...(error ? [Outcome.labelled("Error", causesOf(error).join("\n"))] : [])
]

export const show = (input: RunInput & { readonly task: string | undefined }) =>
  withRuns(input, (stored) =>
    Effect.gen(function* () {
      const key = yield* keyOrNewest(input, stored)
      if (input.task === undefined) {
        const snapshot = yield* Colonies.read(stored, key)
        return yield* input.json ? Screen.printJson(snapshot) : Screen.print(describeRun(input, snapshot))
      }
      const entry = yield* stored.getTask(key, input.task)
      yield* Screen.report(input.json, entry, [...describeTask(entry), ...Advice.taskWaits(input, key, entry)])
    })
  )

export const events = (
  input: RunInput & { readonly follow: boolean; readonly bodies: boolean; readonly after: number | undefined }
) =>
  withRuns(input, (stored) =>
    Effect.flatMap(keyOrNewest(input, stored), (key) =>
      stored.events(key, { follow: input.follow, bodies: input.bodies, afterSequence: input.after }).pipe(
        Stream.map((event) => (input.json ? Screen.toJson(event) : Format.event(event))),
        Stream.runForEachChunk(Screen.print)
      )
    )
  )

export const approvals = (input: RunInput) =>
  withRuns(input, (stored) =>
    Effect.gen(function* () {
      const key = yield* givenKey(input)
      const items = key
        ? (yield* stored.get(key)).tasks.flatMap(({ pendingApprovals = [], task }) =>
            pendingApprovals.map((call) => ({ ...key, taskId: task.id, ...call }))
          )
        : yield* collect(allOf((cursor) => stored.pendingApprovals({ ...inScope(input.scope), cursor })))
      const blocks = items.map((item) => [
        Screen.oneLine(`Run ${item.runId}, in the scope ${item.scope}`),
        ...Advice.approval(input, item, item.taskId, item)
      ])
      const text = blocks.map((block) => block.join("\n")).join("\n\n")
      yield* Screen.report(input.json, items, [text || "No call waits for approval."])
    })
  )
