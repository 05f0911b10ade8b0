import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { quote } from "../domain/Limits.ts"
import { keyOf, type RunKey } from "../domain/Run.ts"
import { InvalidInput, TaskNotFound } from "../domain/RunErrors.ts"
import { spendOf } from "../domain/Usage.ts"
import * as Value from "../values/Value.ts"
import { periodOf } from "../scheduler/Charges.ts"
import { readChannel } from "./Channels.ts"
import { summaryOf } from "../services/Heads.ts"
import { conversationOf } from "../scheduler/Continues.ts"
import * as Journal from "../services/Events.ts"
import { events, viewAt } from "./Waiting.ts"
import { ensureRoom, entriesOf, snapshotOf } from "./Snapshots.ts"
import { exportRun } from "./Exports.ts"
import { historyOf } from "../machine/AttemptInput.ts"
import { bodyOf } from "../values/Transcript.ts"
import { claimsOf } from "../machine/Board.ts"
import type { RunHead } from "../ports/SwarmStore.ts"
import { pageRequest } from "../values/Notes.ts"
import { validated } from "../definition/Rules.ts"
import * as Arguments from "./Arguments.ts"
import { type Engine, handleOf, lookUp } from "./Handles.ts"
import type { ApprovalsOptions, InboxItem, ListOptions, Runs } from "./Types.ts"

const badCursor = (cursor: string) =>
  new InvalidInput({ message: `${quote(cursor)} is not a cursor. Pass the one that the previous page gave.` })

const positionOf = (cursor: string | undefined) => {
  if (cursor === undefined) return Effect.succeed(undefined)
  const [, createdAt, uid] = /^(\d{1,16})-([\da-f]{32})$/.exec(cursor) ?? []
  return uid === undefined ? badCursor(cursor) : Effect.succeed({ createdAt: Number(createdAt), uid })
}

const pageOfHeads = Effect.fnUntraced(function* (
  { program, scheduler }: Engine,
  given: ListOptions | undefined,
  attention?: true
) {
  const { cursor, definition = program?.bench.name, limit = 100, ...filter } = yield* Arguments.list(given)
  const found = yield* scheduler.store.list({
    ...filter,
    definition,
    attention,
    after: yield* positionOf(cursor),
    limit: limit + 1
  })
  const last = found.length > limit ? found[limit - 1] : undefined
  return { heads: found.slice(0, limit), next: last ? { cursor: `${last.createdAt}-${last.uid}` } : {} }
})

const approvalsOf = ({ scheduler }: Engine, head: RunHead) =>
  Effect.gen(function* () {
    const view = yield* viewAt(scheduler, undefined, head)
    const { conversations, tasks } = view.state
    const entries = yield* entriesOf(
      view,
      [...tasks.unfinished].filter(({ id }) => conversations.byTask.has(id))
    )
    return entries.flatMap(({ pendingApprovals = [], task }) =>
      pendingApprovals.map((approval): InboxItem => ({ ...keyOf(head), taskId: task.id, ...approval }))
    )
  }).pipe(Effect.catchTag("RunNotFound", () => Effect.succeed([])))

type Query =
  | "get"
  | "getPage"
  | "getTask"
  | "conversation"
  | "events"
  | "fold"
  | "bodies"
  | "list"
  | "pendingApprovals"
  | "attach"
  | "readBudget"
  | "readChannel"
  | "readClaims"
  | "export"

/** The calls that change nothing. */
export const queriesOf = (engine: Engine): Pick<Runs<any>, Query> => {
  const { program, scheduler } = engine
  const viewOf = (key: RunKey) => Effect.flatMap(lookUp(engine, key), (head) => viewAt(scheduler, program?.bench, head))
  const taskOf = (key: RunKey, taskId: string) =>
    Effect.flatMap(viewOf(key), (view) => {
      const task = view.state.tasks.byId.get(taskId)
      return task ? Effect.succeed({ view, task }) : new TaskNotFound({ ...keyOf(key), taskId: String(taskId) })
    })

  return {
    get: (key) => Effect.flatMap(viewOf(key), (view) => snapshotOf(view)),

    getPage: (key, options) =>
      Effect.gen(function* () {
        const { cursor = "0", limit = 100 } = yield* Arguments.page(options)
        if (!/^\d{1,9}$/.test(cursor)) return yield* badCursor(cursor)
        const view = yield* viewOf(key)
        const tasks = [...view.state.tasks.byId.values()]
        const end = Number(cursor) + limit
        return {
          ...(yield* snapshotOf(view, tasks.slice(Number(cursor), end))),
          ...(end < tasks.length && { cursor: String(end) })
        }
      }),

    getTask: (key, taskId) =>
      Effect.flatMap(taskOf(key, taskId), ({ task, view }) => Effect.map(entriesOf(view, [task]), ([entry]) => entry)),

    conversation: (key, taskId) =>
      Effect.flatMap(taskOf(key, taskId), ({ task, view }) =>
        Effect.zipRight(
          ensureRoom(
            view,
            historyOf(view.state, task, true).map(bodyOf),
            "Read its events instead, with bodies: true."
          ),
          Effect.suspend(() => conversationOf(view, task))
        )
      ),

    events: (key, options) =>
      Stream.unwrap(
        Effect.zipWith(lookUp(engine, key), Arguments.events(options), (head, checked) =>
          events(scheduler, head, checked)
        )
      ),

    fold: (key) => Effect.map(viewOf(key), ({ state }) => state.view),
    bodies: (key, sequences) =>
      Effect.gen(function* () {
        yield* Arguments.sequences(sequences)
        const head = yield* lookUp(engine, key)
        const found = yield* Journal.bodies(
          scheduler.store,
          head,
          sequences.filter((sequence) => sequence <= head.sequence)
        )
        return sequences
          .map((sequence) => found.get(sequence))
          .map((body) => (body === undefined ? undefined : Value.decode(body)))
      }),
    list: (options?: ListOptions) =>
      Effect.flatMap(pageOfHeads(engine, options), ({ heads, next }) =>
        Effect.map(Effect.forEach(heads, summaryOf), (items) => ({ items, ...next }))
      ),

    pendingApprovals: (options?: ApprovalsOptions) =>
      Effect.gen(function* () {
        // A run may wait for a person for other reasons, so a page of runs may hold no approval.
        for (let cursor = options?.cursor; ;) {
          const { heads, next } = yield* pageOfHeads(engine, { ...options, cursor }, true)
          const items = (yield* Effect.forEach(heads, (head) => approvalsOf(engine, head))).flat()
          if (items.length > 0 || next.cursor === undefined) return { items, ...next }
          cursor = next.cursor
        }
      }),

    attach: (key) => Effect.map(lookUp(engine, key), (head) => handleOf(engine, head)),

    readChannel: (key, ...request) =>
      Effect.flatMap(
        validated(() => pageRequest(...request)),
        (checked) => Effect.flatMap(lookUp(engine, key), (head) => readChannel(scheduler.store, head, checked))
      ),

    readClaims: (key, channel) => Effect.map(viewOf(key), ({ state }) => claimsOf(state.board, channel)),

    readBudget: (budget) =>
      Effect.gen(function* () {
        const { at = yield* Clock.currentTimeMillis, key, window } = yield* Arguments.budget(budget)
        if (!scheduler.budgetStore)
          return yield* new InvalidInput({ message: "There is no BudgetStore to read. Provide one." })
        return spendOf(yield* scheduler.budgetStore.read({ key, period: periodOf(window, at) }))
      }),

    export: (key) => Stream.unwrap(Effect.map(lookUp(engine, key), (head) => exportRun(scheduler.store, head)))
  }
}
