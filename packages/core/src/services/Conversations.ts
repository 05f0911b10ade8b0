import * as Effect from "effect/Effect"
import type { Entry } from "../domain/Attempt.ts"
import type { ReadError } from "../domain/RunErrors.ts"
import type { Continues } from "../domain/Task.ts"
import type { TaskError } from "../domain/TaskErrors.ts"
import { historyOf } from "../machine/AttemptInput.ts"
import { openLink } from "../machine/Dependencies.ts"
import * as Machine from "../machine/Machine.ts"
import type { State } from "../machine/State.ts"
import * as Tasks from "../machine/Tasks.ts"
import { quote } from "../text/Format.ts"
import * as Transcript from "../values/Transcript.ts"
import * as Value from "../values/Value.ts"
import { Bodies, type ReadBodies } from "./Bodies.ts"
import { consult, fold } from "./Folds.ts"
import { Journal } from "./Journal.ts"

/** The messages that these events hold. */
export const conversationOf = <E>(entries: ReadonlyArray<Entry>, read: ReadBodies<E>) => {
  return Effect.map(read(entries.map(Transcript.bodyOf)), (bodies) => {
    const turns: Array<Transcript.Turn> = []
    entries.forEach((entry, index) => Transcript.appendEntry(turns, entry, bodies[index]))
    return Transcript.messagesOf(turns)
  })
}

export const notFound = ({ runId = "", taskId }: Continues, why = "the scope has no such run"): TaskError => ({
  _tag: "ConversationNotFound",
  message: `It continues task ${quote(taskId)} of run ${quote(runId)}, but ${why}.`
})

/** A conversation as stored text, the reason why there can be none, or nothing while its task has not ended. */
export type Found = string | TaskError | undefined

/** Makes a function that looks for the conversations which tasks continue from other runs. It folds each event once. */
export const finderIn = (scope: string) => {
  const folds = new Map<string, State>()
  const find = Effect.fnUntraced(function* (from: Continues): Effect.fn.Return<Found, ReadError, Journal> {
    const journal = yield* Journal
    const head = yield* journal.head({ scope, runId: from.runId ?? "" })
    const state = yield* fold(head, folds.get(head.uid) ?? Machine.initial(head.runId))
    folds.set(head.uid, state)
    const found = yield* consult(head, state, () => {
      const task = Tasks.find(state.tasks, from.taskId)
      if (!task || !("agent" in task.plan)) return notFound(from, "that run has no agent task with this id")
      return openLink(state.tasks, task.id) === undefined ? { entries: historyOf(state, task, true) } : undefined
    })
    if (!found || "_tag" in found) return found
    return Value.encodeWhole(yield* conversationOf(found.entries, new Bodies(journal, head).read), "conversation")
  })
  return (from: Continues) => Effect.catchTag(find(from), "RunNotFound", () => Effect.succeed(notFound(from)))
}
