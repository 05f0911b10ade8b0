import type { PendingApproval, RunKey, Snapshot, TaskEntry } from "@effect-swarm/core"
import type { Settings } from "./Flags.ts"
import * as Format from "./Format.ts"
import { oneLine, toJson } from "./Screen.ts"
import * as Shell from "./Shell.ts"

/** How the run was reached. With `module`, a command that answers also carries on with the run. */
export interface Route extends Settings {
  readonly module?: string | undefined
}

export const resume = (route: Route, { runId, scope }: RunKey, flags: Record<string, string> = {}): string =>
  Shell.command({ ...route, scope }, "resume", [route.module ?? "MODULE", runId], { ...flags, model: route.model })

const answer = (route: Route, key: RunKey, name: string, id: string, flags: Record<string, string | true> = {}) =>
  `  ${Shell.command({ ...route, scope: key.scope }, name, [key.runId, id], {
    ...flags,
    module: route.module,
    model: route.module && route.model
  })}`

/** An approver sees the arguments whole. */
const callOf = (call: { readonly tool: string; readonly arguments: unknown }) =>
  `${call.tool} ${toJson(call.arguments)}`

export const approval = (route: Route, key: RunKey, taskId: string, call: PendingApproval): Array<string> => [
  oneLine(`Task ${taskId} waits for approval of: ${callOf(call)}`),
  ...(call.expiresAt === undefined ? [] : [`It is denied at ${Format.time(call.expiresAt)}.`]),
  answer(route, key, "approve", call.approvalId),
  answer(route, key, "deny", call.approvalId)
]

const forTask = (route: Route, run: Snapshot["run"], entry: TaskEntry): Array<Array<string>> => {
  const { error, pendingApprovals = [], pendingClientCalls = [], status, task, uncertainCalls = [] } = entry
  const say = (text: string) => oneLine(`Task ${task.id} ${text}`)
  const reconcile = (flags: Record<string, string | true>) => answer(route, run, "reconcile", task.id, flags)
  const isHeld = status === "needs_reconciliation"
  const advice = [
    ...pendingApprovals.map((call) => approval(route, run, task.id, call)),
    ...pendingClientCalls.map((call) => [
      say(`waits for the result of: ${callOf(call)}`),
      reconcile({ call: call.toolCallId, output: "JSON" })
    ]),
    ...uncertainCalls.map((call) => [
      say(`made a call that may or may not have taken effect: ${callOf(call)}`),
      ...(isHeld
        ? [
            "Check, and then give its result, or let it run again:",
            reconcile({ call: call.toolCallId, output: "JSON" }),
            reconcile({ call: call.toolCallId, retry: true })
          ]
        : [])
    ])
  ]
  if (isHeld && uncertainCalls.length === 0) {
    advice.push([
      say("was cut off. Check what it did, and then let it run again, give its output, or fail it:"),
      reconcile({ retry: true }),
      reconcile({ output: "JSON" }),
      reconcile({ fail: "MESSAGE" })
    ])
  }
  if (status === "suspended" && error) {
    advice.push([
      say(`waits for budget. ${error.message}`),
      'Give the new limit in usd, tokens or modelCalls, with a "taskId" or a "key" unless the budget is the run\'s:',
      `  ${resume(route, run, { "raise-budget": '{"usd":AMOUNT}' })}`
    ])
  }
  return advice
}

/** What a run waits for, each with the commands that answer it. Every block starts with a blank line. */
export const waits = (route: Route, { run, tasks }: Snapshot, most = Infinity): Array<string> => {
  const all = tasks.flatMap((entry) => forTask(route, run, entry))
  const show = Shell.command({ ...route, scope: run.scope }, "show", [run.runId])
  const rest = all.length > most ? [[`See the other ${all.length - most} with: ${show}`]] : []
  return [...all.slice(0, most), ...rest].flatMap((block) => ["", ...block])
}
