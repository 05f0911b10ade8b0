import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { quote } from "../domain/Limits.ts"
import { Window } from "../domain/Policy.ts"
import type { Answer } from "../domain/Request.ts"
import { keyOf } from "../domain/Run.ts"
import { RequestRefused } from "../domain/RunErrors.ts"
import { type InvalidValue, toTaskError } from "../domain/TaskErrors.ts"
import { Budget, limitOf } from "../domain/Usage.ts"
import * as Value from "../values/Value.ts"
import * as Codec from "../values/Codec.ts"
import type * as Options from "../definition/TaskOptions.ts"
import * as Settings from "../definition/Rules.ts"
import { decodeArguments } from "../agent/ToolArguments.ts"
import { bindingFor, type View } from "./Snapshots.ts"

type ByTask<A> = Readonly<Record<string, A>> | undefined

export interface CallResult {
  readonly toolCallId: string
  /** As JSON, in the form that the tool's `result` Schema decodes. */
  readonly output: unknown
  readonly isError?: boolean | undefined
}

export interface Approval {
  readonly approvalId: string
  readonly approved: boolean
  /** The model is told why a call was denied. */
  readonly reason?: string | undefined
  /** Replaces the call's arguments. They are checked against the tool's `parameters`. */
  readonly arguments?: unknown
}

/** New limits for the run's budget, for one task's with `taskId`, or for a shared one with its `key` and `window`. */
export interface BudgetRaise extends Options.Budget {
  readonly taskId?: string | undefined
  readonly key?: string | undefined
  readonly window?: Window | undefined
}

/** What people and clients tell a run. One request is taken whole, or refused whole. Records are keyed by task id. */
export interface Answers {
  /** Interrupted tasks that may make another attempt. An agent carries on from its stored conversation. */
  readonly retryTaskIds?: ReadonlyArray<string> | undefined
  /** The same, but an agent starts its conversation afresh. */
  readonly restartTaskIds?: ReadonlyArray<string> | undefined
  /** Completes interrupted tasks with these outputs. */
  readonly taskOutputs?: ByTask<unknown>
  /** Fails interrupted tasks with these messages. */
  readonly taskFailures?: ByTask<string>
  /** Uncertain tool calls that may run again. */
  readonly retryToolCallIds?: ByTask<ReadonlyArray<string>>
  /** The results of uncertain tool calls, which then don't run again. */
  readonly toolResults?: ByTask<ReadonlyArray<CallResult>>
  /** The attempt that you checked, for each task that you reconcile. It is needed once more than one has needed an answer. */
  readonly attempts?: ByTask<number>
  readonly clientToolResults?: ByTask<ReadonlyArray<CallResult>>
  readonly approvals?: ByTask<ReadonlyArray<Approval>>
  readonly raiseBudget?: BudgetRaise | undefined
  /** Narrows the run's policy, as `budget` does its budget. */
  readonly policy?: Options.Policy | undefined
  readonly budget?: Options.Budget | undefined
}

const { Array: List, Boolean: Flag, String: Text, Unknown, optional } = Schema

const byTask = <A, I>(value: Schema.Schema<A, I>) => optional(Schema.Record({ key: Text, value }))

const results = byTask(List(Schema.Struct({ toolCallId: Text, output: Unknown, isError: optional(Flag) })))

const Note = Text.pipe(Schema.maxLength(8192))

export const answerFields = {
  retryTaskIds: optional(List(Text)),
  restartTaskIds: optional(List(Text)),
  taskOutputs: byTask(Unknown),
  taskFailures: byTask(Note),
  retryToolCallIds: byTask(List(Text)),
  toolResults: results,
  attempts: byTask(Schema.NonNegativeInt),
  clientToolResults: results,
  approvals: byTask(
    List(Schema.Struct({ approvalId: Text, approved: Flag, reason: optional(Note), arguments: optional(Unknown) }))
  ),
  raiseBudget: optional(
    Schema.Struct({ ...Budget.fields, taskId: optional(Text), key: optional(Text), window: optional(Window) })
  ),
  policy: optional(Settings.Policy),
  budget: optional(Budget)
}

const flatten = <A>(record: ByTask<ReadonlyArray<A>>) =>
  Object.entries(record ?? {}).flatMap(([taskId, items]) => items.map((item) => [taskId, item] as const))

type Checked = Effect.Effect<Answer, InvalidValue>

/** Puts the answers in their stored form, checked against the Schemas if the view has the definition. */
export const answersOf = (view: View, given: Answers): Effect.Effect<Array<Answer>, RequestRefused> => {
  const { conversations, tasks } = view.state
  const checked = new Map(Object.entries(given.attempts ?? {}))
  /** An answer that names no attempt is about the first that needed one, unless it names a call that has run only once. */
  const about = (taskId: string, toolCallId?: string) => {
    const { attempt = 0, firstHeld = attempt } = tasks.byId.get(taskId) ?? {}
    const isNewCall = toolCallId && !conversations.byTask.get(taskId)?.receipts.get(toolCallId)?.wasAuthorised
    return { taskId, attempt: checked.get(taskId) ?? (isNewCall ? attempt : firstHeld) }
  }
  const bindingOf = (taskId: string) => {
    const task = tasks.byId.get(taskId)
    return task && bindingFor(view, task)
  }
  const toolOf = (taskId: string, toolCallId: string) => {
    const binding = bindingOf(taskId)
    const receipt = conversations.byTask.get(taskId)?.receipts.get(toolCallId)
    return binding && "tools" in binding && receipt && receipt.thread === undefined
      ? binding.tools?.[receipt.tool]
      : undefined
  }

  const output = ([taskId, value]: readonly [string, unknown]): Checked =>
    Codec.attempt(() => {
      const text = Codec.encodeGiven(bindingOf(taskId)?.output, value, `The output for task ${quote(taskId)}`)
      return { _tag: "CompleteTask", ...about(taskId), output: text } as const
    })
  const result = ([taskId, { isError = false, output: value, toolCallId }]: readonly [string, CallResult]): Checked =>
    Codec.attempt(() => {
      const subject = `The result for ${quote(toolCallId)}`
      const { text } = Value.encode(value, subject)
      if (!isError) Codec.decode(toolOf(taskId, toolCallId)?.result, text, subject)
      return { _tag: "SupplyResult", ...about(taskId, toolCallId), toolCallId, output: text, isError } as const
    })

  const verdict = ([taskId, { approvalId: toolCallId, approved, arguments: args, reason }]: readonly [
    string,
    Approval
  ]): Checked =>
    Effect.gen(function* () {
      const corrected =
        approved && args !== undefined ? (yield* Codec.attempt(() => Value.encode(args, "arguments"))).text : undefined
      const tool = toolOf(taskId, toolCallId)
      if (tool && corrected !== undefined) yield* decodeArguments(tool, Value.decode(corrected))
      return { _tag: "Verdict", ...about(taskId), toolCallId, approved, reason, arguments: corrected } as const
    })

  const { budget, policy, raiseBudget: raise } = given
  const plain: ReadonlyArray<Answer> = [
    ...[...new Set(given.retryTaskIds)].map((id) => ({ _tag: "RetryTask", ...about(id), fresh: false }) as const),
    ...[...new Set(given.restartTaskIds)].map((id) => ({ _tag: "RetryTask", ...about(id), fresh: true }) as const),
    ...Object.entries(given.taskFailures ?? {}).map(
      ([id, message]) =>
        ({ _tag: "FailTask", ...about(id), error: toTaskError({ _tag: "MarkedFailed", message }) }) as const
    ),
    ...flatten(given.retryToolCallIds).map(
      ([id, toolCallId]) => ({ _tag: "RetryCall", ...about(id, toolCallId), toolCallId }) as const
    ),
    ...(raise
      ? [
          {
            _tag: "RaiseBudget",
            taskId: raise.taskId,
            key: raise.key,
            window: raise.window,
            limit: limitOf(raise)
          } as const
        ]
      : []),
    ...(policy || budget
      ? [{ _tag: "Tighten", policy: Settings.policyOf(policy), budget: limitOf(budget) } as const]
      : [])
  ]
  return Effect.mapBoth(
    Effect.all([
      ...Object.entries(given.taskOutputs ?? {}).map(output),
      ...[...flatten(given.toolResults), ...flatten(given.clientToolResults)].map(result),
      ...flatten(given.approvals).map(verdict)
    ]),
    {
      onFailure: ({ message }) => new RequestRefused({ ...keyOf(view.key), reason: message }),
      onSuccess: (others) => [...plain, ...others]
    }
  )
}

/** Whether there is anything in them. Empty lists and records say nothing. */
export const hasAnswers = (given: Answers): boolean =>
  Boolean(given.raiseBudget ?? given.policy ?? given.budget) ||
  [given.retryTaskIds, given.restartTaskIds, given.taskOutputs, given.taskFailures].some(
    (each) => Object.keys(each ?? {}).length > 0
  ) ||
  [given.retryToolCallIds, given.toolResults, given.clientToolResults, given.approvals].some(
    (each) => flatten<unknown>(each).length > 0
  )
