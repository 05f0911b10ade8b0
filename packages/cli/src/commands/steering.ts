import type { RunKey, Runs } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import * as Advice from "../Advice.ts"
import * as Format from "../Format.ts"
import * as Screen from "../Screen.ts"
import * as Shell from "../Shell.ts"
import { parseJson, refuse, requiredKey, type RunInput, withRuns } from "./common.ts"
import { carryOn } from "./starting.ts"

interface AnswerInput extends RunInput {
  readonly by: string | undefined
  readonly module: string | undefined
  readonly ids: ReadonlyArray<string>
}

/** With `--run-id`, the first argument is not the run. */
const targetOf = (input: AnswerInput) => {
  const { ids, run, runId } = input
  const isShifted = runId !== undefined && run !== undefined
  return Effect.map(requiredKey(isShifted ? { ...input, run: undefined } : input), (key) => ({
    key,
    ids: [...new Set(isShifted ? [run, ...ids] : ids)]
  }))
}

const queued = "The request is stored, but the run's driver has not taken it yet. The next driver will."

const send = (input: AnswerInput, key: RunKey, answers: Runs.Answers, done: string) => {
  const { by, json, module } = input
  if (module !== undefined) return carryOn({ ...input, module }, key, answers)
  return withRuns(input, (runs) =>
    Effect.gen(function* () {
      const { status } = yield* runs.answer(key, answers, { by })
      const next = `Unless a worker or a live process has the run, carry on with:\n  ${Advice.resume(input, key)}`
      yield* Screen.report(json, { ...key, status }, status === "queued" ? [queued] : [`${done} ${next}`])
    })
  )
}

interface VerdictInput extends AnswerInput {
  readonly all: boolean
  readonly reason: string | undefined
  readonly arguments?: string | undefined
}

/** The task of each approval. Answered ones count too, so that the run can tell a repeat from a changed verdict. */
const tasksOf = (runs: Runs.Runs, key: RunKey, ids: ReadonlyArray<string> | "all") =>
  ids === "all"
    ? Effect.map(runs.get(key), ({ tasks }) =>
        tasks.flatMap(({ pendingApprovals = [], task }) =>
          pendingApprovals.map(({ approvalId }) => ({ approvalId, taskId: task.id }))
        )
      )
    : runs.events(key, { follow: false }).pipe(
        Stream.filter((event) => event.type === "approval.requested"),
        Stream.filter(({ toolCallId }) => ids.includes(toolCallId)),
        Stream.map(({ taskId, toolCallId }) => ({ approvalId: toolCallId, taskId })),
        Stream.runCollect,
        Effect.map((found) => [...found])
      )

const verdict = (approved: boolean) => (input: VerdictInput) =>
  Effect.gen(function* () {
    const { ids, key } = yield* targetOf(input)
    const listing = `See what waits with:\n  ${Shell.command(input, "approvals", [key.runId])}`
    if (input.all === ids.length > 0) return yield* refuse(`Give either the approvals' ids or --all. ${listing}`)
    if (input.arguments !== undefined && ids.length !== 1) return yield* refuse("--arguments needs one approval's id.")
    const corrected = input.arguments === undefined ? undefined : yield* parseJson("arguments", input.arguments)

    const found = yield* withRuns(input, (runs) => tasksOf(runs, key, input.all ? "all" : ids))
    const unknown = ids.find((id) => !found.some(({ approvalId }) => approvalId === id))
    if (unknown !== undefined) return yield* refuse(`The run has no approval with the id "${unknown}". ${listing}`)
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
    const value: unknown = output === undefined ? fail : yield* parseJson("output", output)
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
    const { ids, key } = yield* targetOf(input)
    yield* send(input, key, yield* ruling(input, ids), `Answered for ${Format.plural(ids.length, "task")}.`)
  })

export const cancel = (input: RunInput & { readonly by: string | undefined }) =>
  Effect.flatMap(requiredKey(input), (key) =>
    withRuns(input, (runs) =>
      Effect.flatMap(runs.cancel(key, { by: input.by }), ({ status }) =>
        Screen.report(input.json, { ...key, status }, [
          status === "queued" ? queued : Screen.oneLine(`Cancelled run ${key.runId}.`)
        ])
      )
    )
  )
