import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { quote } from "../domain/Limits.ts"
import * as Memory from "../values/Memory.ts"
import { keyOf, type RunKey } from "../domain/Run.ts"
import { InvalidInput } from "../domain/RunErrors.ts"
import type { GivenTask, OpenCall, PendingApproval, Snapshot, TaskEntry } from "../domain/Snapshot.ts"
import { bindingOf, type Content } from "../domain/Task.ts"
import * as Value from "../values/Value.ts"
import * as RunView from "../machine/RunView.ts"
import { lengthAt, type State } from "../machine/State.ts"
import { type Task } from "../machine/Tasks.ts"
import type { AnyBinding } from "../definition/Bindings.ts"
import * as Codec from "../values/Codec.ts"
import { bindingNamed, type Workbench } from "../definition/Definition.ts"
import type { ReadBodies } from "../services/Bodies.ts"
import type { ReadError } from "../services/Events.ts"

/** A fold, and the means to fill in its content. */
export interface View {
  readonly key: RunKey
  readonly state: State
  readonly read: ReadBodies
  readonly bench: Workbench | undefined
}

/** Refuses to hold these events' bodies at once if this process can't. */
export const ensureRoom = (
  { key, state }: View,
  sequences: ReadonlyArray<number>,
  remedy: string
): Effect.Effect<void, InvalidInput> => {
  const excess = Memory.excess("read", lengthAt(state, sequences))
  if (!excess) return Effect.void
  return new Memory.ReadTooLarge({
    message: `The values asked of run ${quote(key.runId)} (${state.control.status}) hold ${excess}. ${remedy}`
  })
}

export const readWhole = (view: View, sequences: ReadonlyArray<number>, remedy: string) =>
  Effect.flatMap(ensureRoom(view, sequences, remedy), () => view.read(sequences))

/** The workbench, if the run is this very definition's. Values of other runs stay in their stored form. */
const ownBench = ({ bench, state }: View): Workbench | undefined =>
  bench?.name === state.control.definition && bench.version === state.control.version ? bench : undefined

export const bindingFor = (view: View, { plan }: Pick<Task, "plan">): AnyBinding | undefined => {
  const name = bindingOf(plan)
  const bench = ownBench(view)
  const binding = bench && bindingNamed(bench, name)
  return (binding?.version ?? "1") === view.state.control.bindings.get(name)?.version ? binding : undefined
}

const callFields = (calls: ReadonlyArray<RunView.Call>, nextBody: () => string) => {
  const fields: {
    pendingApprovals?: Array<PendingApproval>
    pendingClientCalls?: Array<OpenCall>
    uncertainCalls?: Array<OpenCall>
  } = {}
  for (const { awaits, expiresAt, idempotencyKey, tool, toolCallId } of calls) {
    const call = { ...(idempotencyKey && { idempotencyKey }), tool, arguments: Value.decode(nextBody()) }
    if (awaits === "approval") {
      ;(fields.pendingApprovals ??= []).push({
        approvalId: toolCallId,
        ...call,
        ...(expiresAt !== undefined && { expiresAt })
      })
    } else (fields[awaits === "client" ? "pendingClientCalls" : "uncertainCalls"] ??= []).push({ toolCallId, ...call })
  }
  return fields
}

const givenOf = ({ id, plan }: RunView.Task, binding: AnyBinding | undefined, body: string | undefined): GivenTask => {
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
const resultOf = (binding: AnyBinding | undefined, body: string, forced: boolean) =>
  Either.match(
    Codec.attempt(() => Codec.decode(binding?.output, body, "The stored output")),
    {
      onLeft: ({ _tag, message }) => ({ error: { _tag, message } }),
      onRight: (output) => ({ result: forced ? { output, forced } : { output } })
    }
  )

export const entriesOf = (
  view: View,
  tasks: ReadonlyArray<Task>
): Effect.Effect<Array<TaskEntry>, ReadError | InvalidInput> => {
  const wanted: Array<number> = []
  const rows = tasks.map((task) => RunView.taskOf(view.state, task))
  for (const { calls, content, output } of rows) {
    if (content !== undefined) wanted.push(content)
    if (output !== undefined) wanted.push(output)
    for (const call of calls) wanted.push(call.arguments)
  }
  return Effect.map(readWhole(view, wanted, "Read them in parts, with getPage or getTask."), (bodies) => {
    let position = 0
    const nextBody = () => bodies[position++] ?? "null"
    return rows.map((task): TaskEntry => {
      const { calls, error, parentId, retryAt, usage, waitingFor } = task
      const binding = bindingFor(view, task)
      return {
        task: givenOf(task, binding, task.content === undefined ? undefined : nextBody()),
        status: task.status,
        attempt: task.attempt,
        ...(parentId !== undefined && { parentId }),
        ...(task.output !== undefined && resultOf(binding, nextBody(), task.forced)),
        ...(task.trimmed && { trimmed: true }),
        ...(error && { error }),
        ...(retryAt !== undefined && { retryAt }),
        ...(waitingFor !== undefined && { waitingFor }),
        ...(usage && { usage }),
        ...(calls.length > 0 && callFields(calls, nextBody))
      }
    })
  })
}

export const snapshotOf = Effect.fnUntraced(function* (
  view: View,
  tasks: ReadonlyArray<Task> = [...view.state.tasks.byId.values()]
): Effect.fn.Return<Snapshot, ReadError | InvalidInput> {
  const { control, sequence, view: run } = view.state
  const { createdAt, definition, forkedFrom, status, updatedAt, version } = control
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
      ...(forkedFrom !== undefined && { forkedFrom }),
      usage: run.usage(),
      usageByModel: run.usageByModel()
    },
    tasks: yield* entriesOf(view, tasks)
  }
})
