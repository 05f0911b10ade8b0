import type { PendingApproval, RunKey, Runs } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import * as Advice from "../Advice.ts"
import * as Format from "../Format.ts"
import * as Screen from "../Screen.ts"
import * as Shell from "../Shell.ts"
import * as Values from "../Values.ts"
import { actOn, type Sender } from "./Acting.ts"
import { refuse, type RunInput, targetOf, withRuns } from "./Common.ts"

interface AnswerInput extends RunInput, Sender {
  readonly words: ReadonlyArray<string>
}

const idsOf = (input: AnswerInput) =>
  Effect.map(targetOf(input), ({ key, words }) => ({ key, ids: [...new Set(words)] }))

const send = (input: AnswerInput, key: RunKey, answers: Runs.Answers, text: string) =>
  actOn(input, key, (runs) =>
    Effect.map(runs.answer(key, answers, { by: input.by }), ({ status }) => ({ status, text }))
  )

interface VerdictInput extends AnswerInput {
  readonly all: boolean
  readonly reason: string | undefined
  readonly arguments?: string | undefined
}

const pendingIn = (runs: Runs.Runs, key: RunKey) =>
  Effect.map(runs.get(key), ({ tasks }) =>
    tasks.flatMap(({ pendingApprovals = [], task }) => pendingApprovals.map((call) => ({ ...call, taskId: task.id })))
  )

/** Calls may have come since the approver last looked, so these are shown, and a person who is watching is asked. */
const review = (calls: ReadonlyArray<PendingApproval & { readonly taskId: string }>) =>
  Effect.gen(function* () {
    if (calls.length === 0) return
    yield* Screen.note(calls.map((call) => Screen.oneLine(`Task ${call.taskId}: ${Advice.callOf(call)}`)).join("\n"))
    if (!(yield* Screen.confirm(`Approve ${Format.plural(calls.length, "call")}?`)))
      yield* refuse("Nothing was approved.")
  })

/** The task of each approval. Answered ones count too, so that the run can tell a repeat from a changed verdict. */
const tasksOf = (runs: Runs.Runs, key: RunKey, ids: ReadonlyArray<string>) =>
  runs.events(key, { follow: false }).pipe(
    Stream.filter((event) => event.type === "approval.requested"),
    Stream.filter(({ toolCallId }) => ids.includes(toolCallId)),
    Stream.map(({ taskId, toolCallId }) => ({ approvalId: toolCallId, taskId })),
    Stream.runCollect,
    Effect.map((found) => [...found])
  )

const verdict = (approved: boolean) => (input: VerdictInput) =>
  Effect.gen(function* () {
    const { ids, key } = yield* idsOf(input)
    const refuseWithList = (problem: string) =>
      refuse(`${problem} See what waits with:`, Shell.command(input, "approvals", [key.runId]))
    if (input.all === ids.length > 0) return yield* refuseWithList("Give either the approvals' ids or --all.")
    if (input.arguments !== undefined && ids.length !== 1) return yield* refuse("--arguments needs one approval's id.")
    const corrected = yield* Values.object("arguments", input.arguments, '{"cents":100}')

    const found = yield* withRuns(input, (runs) =>
      input.all ? Effect.tap(pendingIn(runs, key), approved ? review : () => Effect.void) : tasksOf(runs, key, ids)
    )
    const unknown = ids.find((id) => !found.some(({ approvalId }) => approvalId === id))
    if (unknown !== undefined) return yield* refuseWithList(`The run has no approval with the id "${unknown}".`)
    if (found.length === 0) return yield* refuse("No call of the run waits for approval.")
    const approvals: Record<string, Array<Runs.Approval>> = Object.create(null)
    for (const { approvalId, taskId } of found) {
      ;(approvals[taskId] ??= []).push({ approvalId, approved, reason: input.reason, arguments: corrected })
    }
    yield* send(
      input,
      key,
      { approvals },
      `${approved ? "Approved" : "Denied"} ${Format.plural(found.length, "call")}.`
    )
  })

export const approve = verdict(true)

export const deny = verdict(false)

interface ReconcileInput extends AnswerInput {
  readonly call: string | undefined
  readonly attempt: number | undefined
  readonly retry: boolean
  readonly restart: boolean
  readonly output: string | undefined
  readonly fail: string | undefined
}

const ruling = ({ call, fail, output, restart, retry }: ReconcileInput, ids: ReadonlyArray<string>) =>
  Effect.gen(function* () {
    if (ids.length === 0) return yield* refuse('Give the ids of the tasks. The command "show" lists those that wait.')
    if ([retry, restart, output !== undefined, fail !== undefined].filter(Boolean).length !== 1) {
      return yield* refuse("Give exactly one of --retry, --restart, --output JSON and --fail MESSAGE.")
    }
    const each = <A>(answer: A) => Object.fromEntries(ids.map((id) => [id, answer]))
    const value: unknown = output === undefined ? fail : yield* Values.json("output", output)
    if (call === undefined) {
      if (retry || restart) return retry ? { retryTaskIds: ids } : { restartTaskIds: ids }
      return fail === undefined ? { taskOutputs: each(value) } : { taskFailures: each(fail) }
    }
    if (restart) return yield* refuse("--restart is for a whole task. Leave out --call, or use --retry.")
    if (retry) return { retryToolCallIds: each([call]) }
    return { toolResults: each([{ toolCallId: call, output: value, isError: fail !== undefined }]) }
  })

export const reconcile = (input: ReconcileInput) =>
  Effect.gen(function* () {
    const { ids, key } = yield* idsOf(input)
    const { attempt } = input
    const attempts = attempt === undefined ? undefined : Object.fromEntries(ids.map((id) => [id, attempt]))
    yield* send(
      input,
      key,
      { ...(yield* ruling(input, ids)), attempts },
      `Answered for ${Format.plural(ids.length, "task")}.`
    )
  })
