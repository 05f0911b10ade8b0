import type { Fold, TaskError } from "@effect-swarm/core"
import { concerns } from "./Attention.ts"
import { type Draft, hasRoom, main, type Member, type State } from "./State.ts"
import { lastCall, unanswered } from "./Turns.ts"
import type { Ending } from "./Schemas.ts"

const canWake = (state: State, { concurrency, counts }: Fold.Run) =>
  !state.settings.paused && hasRoom(state) && counts.running + counts.pending < concurrency

const firstDelayed = ({ parking, settings }: State) => {
  const [member, since = 0] = parking.delayed.entries().next().value ?? []
  return member && { member, until: since + settings.turnDelay }
}

/** Whether a claim will lapse, and a sleeper has asked to hear of it. */
const awaitsExpiry = (state: State, run: Fold.Run) => {
  const listeners = [...state.parking.asleep.keys()].filter(({ filters }) =>
    filters.some(({ types }) => types?.includes("released"))
  )
  if (listeners.length === 0 || !hasRoom(state)) return false
  return run.claims(main).held.some(({ key }) => {
    const item = {
      id: Infinity,
      type: "released",
      timestamp: state.time,
      channel: state.items.get(Number(key))?.channel
    } as const
    return listeners.some((member) => concerns(state, member, item))
  })
}

const cutShort = ({ settings }: State, reason: Ending): TaskError | undefined => {
  const advice = "Raise it, or rerun the run to carry on."
  if (reason === "turn_limit") {
    const text = `(maxTotalTurns). ${advice}`
    const message = `The colony used its ${settings.maxTotalTurns} turns ${text}`
    return { _tag: "TurnLimitReached", message, remedies: [{ kind: "raise-turns", text }] }
  }
  return reason === "budget"
    ? { _tag: "BudgetExceeded", message: `The colony's budget has no room for another turn. ${advice}` }
    : undefined
}

const end = (state: State, run: Fold.Run, reason: Ending): Array<Draft> => {
  const error = cutShort(state, reason)
  const close = (member: Member): Draft => {
    const { completion, name: taskId, step } = member
    if (completion === undefined && member === state.root) {
      return error
        ? { event: { type: "task.failed", taskId, error } }
        : unanswered(state, member, run, "went back to sleep with nothing left to wake it, and never called complete")
    }
    if (completion === undefined && step.refusal)
      return { event: { type: "task.failed", taskId, error: { _tag: "ModelRefusal", message: step.refusal.reason } } }
    return completion !== undefined || step.rests
      ? { event: { type: "task.completed", taskId }, body: {} }
      : { event: { type: "task.cancelled", taskId } }
  }
  return [
    { event: { type: "colony:run.ended", reason } },
    ...[...state.members.values()].filter(({ hasEnded }) => !hasEnded).map(close)
  ]
}

/** What follows once nobody runs, is about to, or waits in a tool or for a person. */
const atStandstill = (state: State, run: Fold.Run): Array<Draft> => {
  const { parking, root, settings } = state
  const { asleep, outOfBudget, delayed, ready } = parking
  const waiting = ready.size + delayed.size
  if (waiting + outOfBudget.size + asleep.size === 0) return end(state, run, "done")
  if (settings.paused || (waiting > 0 && hasRoom(state))) return []
  if (waiting > 0) return end(state, run, "turn_limit")
  if (outOfBudget.size > 0) return end(state, run, "budget")
  if (awaitsExpiry(state, run)) return []
  if (!root || root.hasEnded) return end(state, run, "asleep")
  if (!root.step.refusal)
    return root.completion === undefined && root.lastCall === undefined ? lastCall(root) : end(state, run, "asleep")
  const text = "Send the root a message, spawn an agent, or cancel the run."
  const message = `The root's model refused, and nobody else can act: ${root.step.refusal.reason} ${text}`
  const error = { _tag: "ModelRefusal", message, remedies: [{ kind: "message-root", text }] }
  return run.counts.suspended > 0 ? [] : [{ event: { type: "task.suspended", taskId: root.name, error } }]
}

export const next = (state: State, run: Fold.Run, now: number): Array<Draft> => {
  const { ending, goal, parking, root } = state
  if (goal === undefined || ending) return []
  if (canWake(state, run)) {
    const delayed = firstDelayed(state)
    const member = delayed && delayed.until <= now ? delayed.member : parking.ready.values().next().value
    if (member) return [{ event: { type: "task.requeued", taskId: member.name, reason: "woken" } }]
  }
  const { needs_reconciliation: held, pending, running, suspended } = run.counts
  if (running + pending + held + run.parked > 0) return []
  const stuckRoot = Number(
    suspended > 0 && root?.step.refusal !== undefined && run.task(root.name)?.status === "suspended"
  )
  return suspended > stuckRoot ? [] : atStandstill(state, run)
}

export const wakeAt = (state: State, run: Fold.Run): number | undefined => {
  if (state.ending) return undefined
  if (state.settings.paused) return Infinity
  const delayed = canWake(state, run) ? firstDelayed(state) : undefined
  const isBusy = run.counts.running + run.counts.pending > 0
  return delayed?.until ?? (!isBusy && awaitsExpiry(state, run) ? Infinity : undefined)
}
