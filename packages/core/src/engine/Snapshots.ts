import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { Receipt } from "../domain/Attempt.ts"
import { keyOf, type RunKey } from "../domain/Run.ts"
import type { GivenTask, OpenCall, PendingApproval, Snapshot, TaskEntry, Usage } from "../domain/Snapshot.ts"
import type { Content } from "../domain/Task.ts"
import * as Value from "../domain/Value.ts"
import { isUncertain, receiptsOf } from "../machine/Conversations.ts"
import type { Tally } from "../machine/Ledger.ts"
import type { State } from "../machine/State.ts"
import { errorOf, type Task } from "../machine/Tasks.ts"
import type { AnyBinding } from "../work/Bindings.ts"
import * as Codec from "../work/Codec.ts"
import { bindingNamed, type Workbench } from "../work/Workbench.ts"
import type { ReadBodies } from "./Bodies.ts"
import { spendOf } from "./Heads.ts"
import type { ReadError } from "./Journal.ts"

/** A fold, and the means to fill in its content. */
export interface View {
  readonly key: RunKey
  readonly state: State
  readonly read: ReadBodies
  readonly bench: Workbench | undefined
}

/** The workbench, if the run is this very definition's. Values of other runs stay in their stored form. */
export const ownBench = ({ bench, state }: View): Workbench | undefined =>
  bench?.name === state.control.definition && bench.version === state.control.version ? bench : undefined

export const bindingFor = (view: View, { lane }: Task): AnyBinding | undefined => {
  const bench = ownBench(view)
  const binding = bench && bindingNamed(bench, lane.binding)
  return (binding?.version ?? "1") === view.state.control.bindings.get(lane.binding)?.version ? binding : undefined
}

const usageOf = ({ held, spent, tokens, unknown, unpricedCalls }: Tally): Usage => ({
  ...spendOf(spent),
  ...tokens,
  held: spendOf(held),
  unknown: spendOf(unknown),
  unpricedCalls
})

/** The calls that someone must look at, in call order. */
const openCallsOf = ({ conversations, tasks }: State, task: Task): ReadonlyArray<Receipt> =>
  receiptsOf(conversations, task.id)
    .filter((receipt) =>
      isUncertain(receipt)
        ? task.phase.status !== "running" && task.phase.status !== "completed"
        : tasks.unfinished.has(task) &&
          (receipt.stage._tag === "AwaitingApproval" || receipt.stage._tag === "AwaitingClient")
    )
    .toSorted((a, b) => (a.toolCallId < b.toolCallId ? -1 : 1))

const argumentsAt = ({ stage }: Receipt) => ("sequence" in stage ? stage.sequence : 0)

const callFields = (receipts: ReadonlyArray<Receipt>, nextBody: () => string) => {
  const fields: {
    pendingApprovals?: Array<PendingApproval>
    pendingClientCalls?: Array<OpenCall>
    uncertainCalls?: Array<OpenCall>
  } = {}
  for (const { stage, tool, toolCallId } of receipts) {
    const call = { tool, arguments: Value.decode(nextBody()) }
    if (stage._tag === "AwaitingApproval") {
      const { expiresAt } = stage
      ;(fields.pendingApprovals ??= []).push({
        approvalId: toolCallId,
        ...call,
        ...(expiresAt !== undefined && { expiresAt })
      })
    } else
      (fields[stage._tag === "AwaitingClient" ? "pendingClientCalls" : "uncertainCalls"] ??= []).push({
        toolCallId,
        ...call
      })
  }
  return fields
}

const givenOf = ({ id, plan }: Task, binding: AnyBinding | undefined, body: string | undefined): GivenTask => {
  if (body === undefined) return { id, ...plan }
  const { input, prompt } = Value.decode<Content>(body)
  const decoded = Codec.attempt(() => Codec.fromEncoded(binding?.input, input, "input"))
  return {
    id,
    ...plan,
    ...(prompt !== undefined && { prompt }),
    ...(input !== undefined && { input: Either.getOrElse(decoded, () => input) })
  }
}

/** An output that no longer fits its Schema shows as an error, rather than as a value of the wrong type. */
const resultOf = (binding: AnyBinding | undefined, body: string) =>
  Either.match(
    Codec.attempt(() => Codec.decode(binding?.output, body, "The stored output")),
    { onLeft: ({ _tag, message }) => ({ error: { _tag, message } }), onRight: (output) => ({ result: { output } }) }
  )

export const entriesOf = (view: View, tasks: ReadonlyArray<Task>): Effect.Effect<Array<TaskEntry>, ReadError> => {
  const { state } = view
  const wanted: Array<number> = []
  const rows = tasks.map((task) => {
    const calls = state.conversations.byTask.has(task.id) ? openCallsOf(state, task) : undefined
    if (task.hasBody) wanted.push(task.sequence)
    if (task.phase.status === "completed") wanted.push(task.phase.output)
    if (calls) wanted.push(...calls.map(argumentsAt))
    return { task, calls }
  })
  return Effect.map(view.read(wanted), (bodies) => {
    let position = 0
    const nextBody = () => bodies[position++] ?? "null"
    return rows.map(({ calls, task }): TaskEntry => {
      const { parent, phase } = task
      const binding = bindingFor(view, task)
      const error = errorOf(task)
      const tally = state.ledger.byTask.get(task.id)
      return {
        task: givenOf(task, binding, task.hasBody ? nextBody() : undefined),
        status: phase.status,
        attempt: task.attempt,
        ...(parent && { parentId: parent.id }),
        ...(phase.status === "completed" && resultOf(binding, nextBody())),
        ...(error && { error }),
        ...(phase.status === "waiting" && { retryAt: phase.until }),
        ...(tally && { usage: usageOf(tally) }),
        ...(calls && callFields(calls, nextBody))
      }
    })
  })
}

export const snapshotOf = Effect.fnUntraced(function* (
  view: View,
  tasks: ReadonlyArray<Task> = [...view.state.tasks.byId.values()]
): Effect.fn.Return<Snapshot, ReadError> {
  const { control, ledger, sequence } = view.state
  const { createdAt, definition, status, updatedAt, version } = control
  const [stored] = yield* view.read(control.context === undefined ? [] : [control.context])
  const context = (body: string) =>
    Either.getOrElse(
      Codec.attempt(() => Codec.decode(ownBench(view)?.context, body, "context")),
      () => Value.decode(body)
    )
  return {
    run: {
      ...keyOf(view.key),
      definition,
      version,
      status,
      sequence,
      createdAt,
      updatedAt,
      counts: { ...view.state.tasks.counts },
      ...(stored !== undefined && { context: context(stored) }),
      usage: usageOf(ledger.run),
      usageByModel: Object.fromEntries([...ledger.byModel].map(([model, tally]) => [model, usageOf(tally)]))
    },
    tasks: yield* entriesOf(view, tasks)
  }
})
