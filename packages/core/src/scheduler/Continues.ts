import * as Effect from "effect/Effect"
import { quote } from "../domain/Limits.ts"
import type { Message } from "../domain/Message.ts"
import type { Continues } from "../domain/Task.ts"
import type { TaskError } from "../domain/TaskErrors.ts"
import * as Value from "../values/Value.ts"
import { historyOf } from "../machine/AttemptInput.ts"
import type { State } from "../machine/State.ts"
import type { Task } from "../machine/Tasks.ts"
import * as Transcript from "../values/Transcript.ts"
import type { ReadError } from "../services/Events.ts"
import { until, viewAt } from "../client/Waiting.ts"
import type { Scheduler } from "./Scheduler.ts"
import type { DriverError } from "./Signal.ts"
import type { View } from "../client/Snapshots.ts"
import { persist } from "../services/Outages.ts"

/** A task's whole conversation, with the ones that it continues. */
export const conversationOf = (view: View, task: Task): Effect.Effect<Array<Message>, ReadError> => {
  const entries = historyOf(view.state, task, true)
  return Effect.map(view.read(entries.map(Transcript.bodyOf)), (bodies) => {
    const turns: Array<Transcript.Turn> = []
    entries.forEach((entry, index) => Transcript.appendEntry(turns, entry, bodies[index]))
    return Transcript.messagesOf(turns)
  })
}

const missing = ({ runId = "", taskId }: Continues, why: string): TaskError => ({
  _tag: "ConversationNotFound",
  message: `It continues task ${quote(taskId)} of run ${quote(runId)}, but ${why}.`
})

const noRun = (from: Continues) => Effect.succeed(missing(from, "the scope has no such run"))

/** The conversation as stored text, the reason why there can be none, or nothing while the task has not ended. */
const look = (view: View, from: Continues): Effect.Effect<string | TaskError | undefined, ReadError> => {
  const { byId, unfinished } = view.state.tasks
  const task = byId.get(from.taskId)
  if (!task || !("agent" in task.plan)) return Effect.succeed(missing(from, "that run has no agent task with this id"))
  if (unfinished.has(task)) return Effect.succeed(undefined)
  return Effect.map(conversationOf(view, task), (messages) => Value.encodeWhole(messages, "conversation"))
}

/** Makes a function that looks without waiting, and folds each run once. */
export const peeker = (scheduler: Scheduler, scope: string) =>
  Effect.map(
    Effect.cachedFunction((runId: string) =>
      Effect.flatMap(scheduler.store.head({ scope, runId }), (head) => viewAt(scheduler, undefined, head))
    ),
    (viewOf) => (from: Continues) =>
      viewOf(from.runId ?? "").pipe(
        Effect.flatMap((view) => look(view, from)),
        Effect.catchTag("RunNotFound", () => noRun(from))
      )
  )

export const inherit =
  (scheduler: Scheduler, scope: string) =>
  (from: Continues): Effect.Effect<string | TaskError, DriverError> =>
    Effect.gen(function* () {
      const { store, timing } = scheduler
      let state: State | undefined
      const first = yield* persist(timing, store.head({ scope, runId: from.runId ?? "" }))
      return yield* until(scheduler, first, (head) =>
        persist(
          timing,
          Effect.suspend(() => viewAt(scheduler, undefined, head, state)).pipe(
            Effect.tap((view) => (state = view.state)),
            Effect.flatMap((view) => look(view, from))
          )
        )
      )
    }).pipe(
      Effect.catchTags({
        RunNotFound: () => noRun(from),
        RunDamaged: ({ detail }) => Effect.succeed(missing(from, `that run is damaged: ${detail}`)),
        // The driver is draining, and whoever drives next will wait again.
        SwarmClosed: () => Effect.never
      })
    )
