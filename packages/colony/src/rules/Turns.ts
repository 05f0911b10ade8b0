import type { Fold } from "@effect-swarm/core"
import { hasNews, newsFor } from "./Attention.ts"
import type { CommandOf, Completion, NextStep } from "./Commands.ts"
import { releases } from "./Notes.ts"
import { type Decision, type Draft, hasRoom, main, type Member, modelFor, type State } from "./State.ts"
import type { Wait } from "./Schemas.ts"
import { quoted } from "./Text.ts"

const proceed = (reply: NextStep, ...drafts: Array<Draft>): Decision => ({ drafts, reply })

const again = (...drafts: Array<Draft>) => proceed({ _tag: "AskAgain" }, ...drafts)

const tell = (taskId: string, text: string): Draft => ({
  event: { type: "message.received", taskId, by: "colony" },
  body: text
})

/** What a member waits for, as snapshots show it. */
const reasons: Record<Wait, string> = {
  asleep: "something to concern it",
  paused: "the colony to be unpaused",
  turns: "a turn",
  slot: "a slot",
  delay: "the turn delay",
  budget: "more budget"
}

export const setAside = ({ name }: Member, kind: Wait): Decision => ({
  drafts: [{ event: { type: "task.waiting", taskId: name, kind, reason: reasons[kind] } }]
})

const freeing = ({ name }: Member, run: Fold.Run) => releases(name, run.keysHeldBy(main, name), "freed")

const leaving = (member: Member, completion: Completion, run: Fold.Run): Array<Draft> => [
  { event: { type: "colony:agent.done", taskId: member.name }, body: completion },
  ...freeing(member, run)
]

const isBlank = (value: unknown) => typeof value === "string" && value.trim() === ""

export const complete = (state: State, member: Member, completion: Completion, run: Fold.Run): Decision => {
  if (member.completion !== undefined) return "You have already completed. Do nothing more."
  if (member === state.root && isBlank(completion.summary) && isBlank(completion.output ?? ""))
    return "That would leave the colony with no answer. Call complete again, with the answer."
  return { drafts: leaving(member, completion, run), reply: "You are done." }
}

export const idle = (state: State, member: Member, reason: string): Decision =>
  member.filters.length === 0 && !hasNews(state, member)
    ? "Nothing could wake you, as you have no subscription. Call subscribe first, or complete if your work is over."
    : {
        drafts: [{ event: { type: "colony:agent.idled", taskId: member.name }, body: { text: reason } }],
        reply: "You sleep until something concerns you."
      }

export const look = ({ name: taskId }: Member, { digest, upTo }: CommandOf<"Look">): Decision =>
  digest === undefined
    ? { drafts: [{ event: { type: "colony:agent.looked", taskId, upTo, empty: true } }] }
    : { drafts: [{ event: { type: "colony:agent.looked", taskId, upTo } }, tell(taskId, digest)] }

const reminder =
  "You answered in prose, which no other agent sees. Act through your tools: post what you found, subscribe and idle to wait, or complete if you are done. If you answer in prose again, that text becomes your summary, and you end."

const outputReminder =
  "You answered in prose, which cannot be the colony's answer. Call complete with the output, or act through your other tools. If you answer in prose again, the colony fails."

const remind = ({ name: taskId }: Member, text: string): Array<Draft> => [
  { event: { type: "colony:agent.reminded", taskId } },
  tell(taskId, text)
]

/** Wakes a root that has not answered, when nothing else ever would. */
export const lastCall = (root: Member): Array<Draft> =>
  remind(
    root,
    "Every other agent is asleep or has ended, so nothing is left to wake you. Call complete with the colony's answer now, or give an agent work. If you only idle again, the colony fails."
  )

/** Fails the root. The message names a member that failed or was refused, as that is the likely cause. */
export const unanswered = ({ members }: State, { name: taskId }: Member, run: Fold.Run, what: string): Draft => {
  const faults = [...members.values()].flatMap(({ name, step }) => {
    const fault =
      step.refusal?.reason ?? (run.task(name)?.status === "failed" ? run.task(name)?.error?.message : undefined)
    return fault === undefined ? [] : [`${quoted(name)}: ${fault}`]
  })
  const cause =
    faults.length === 0 ? "" : ` ${faults.length} other agent(s) failed or were refused, the first being ${faults[0]}`
  const message = `The colony has no answer: its root ${what}. Rerun the run to ask it again.${cause}`
  return { event: { type: "task.failed", taskId, error: { _tag: "NoAnswer", message } } }
}

const afterProse = (state: State, member: Member, text: string, needsOutput: boolean, run: Fold.Run): Decision => {
  const { name: taskId } = member
  const isLastCall = member.lastCall === member.turns - 1
  if (member.filters.length > 0 && !isLastCall)
    return again({ event: { type: "colony:agent.idled", taskId, prose: true }, body: { text } })
  if (!member.reminded && !isLastCall) return again(...remind(member, needsOutput ? outputReminder : reminder))
  if (needsOutput)
    return again(unanswered(state, member, run, "answered in prose, and never called complete with the output"))
  if (member === state.root && isBlank(text)) return again(unanswered(state, member, run, "said nothing"))
  return again(...leaving(member, { summary: text }, run))
}

/** After this many turns in a row, a member gives its slot to one that waits, so that busy ones can't starve the rest. */
const fairShare = 4

/** Why the member may not take a turn now. */
const obstacle = (state: State, { step, streak }: Member, { concurrency, counts }: Fold.Run): Wait | undefined => {
  const { parking, settings } = state
  if (settings.paused) return "paused"
  if (!hasRoom(state)) return "turns"
  if (settings.turnDelay > 0 && !step.hasWaited) return "delay"
  const isCrowded = counts.running >= concurrency && counts.pending + parking.ready.size + parking.delayed.size > 0
  return isCrowded && streak >= fairShare ? "slot" : undefined
}

/** What a member does between two replies of its model. */
export const turn = (
  state: State,
  member: Member,
  { answer, defaultModel, completion, needsOutput }: CommandOf<"Turn">,
  run: Fold.Run
): Decision => {
  const { name: taskId, step } = member
  const hasMessages = run.hasMessages(taskId)
  if (defaultModel && defaultModel.name !== state.defaultModel?.name)
    return again({ event: { type: "colony:model.defaulted", model: defaultModel } })
  // A message that was accepted gets a reply, even from a member that has completed.
  if (member.completion !== undefined && !(hasMessages && hasRoom(state))) {
    if (!completion) return proceed({ _tag: "Leave", completion: member.completion })
    return { drafts: [...freeing(member, run), { event: { type: "task.completed", taskId }, body: completion }] }
  }
  if (step.refusal?.isReported === false) {
    return again({
      event: { type: "colony:agent.refused", taskId, model: member.lastModel ?? "", reason: step.refusal.reason }
    })
  }
  const isAddressed = member.addressedAt > member.cursor
  if (answer !== undefined && step.isFresh && !hasMessages && (member.filters.length > 0 || !isAddressed))
    return afterProse(state, member, answer, needsOutput, run)

  const isWoken = !step.hasDigest && (step.rests ? hasNews(state, member) : isAddressed)
  if (step.rests && !hasMessages && !isWoken && !step.hasDigest) return setAside(member, "asleep")
  const wait = obstacle(state, member, run)
  if (wait) return setAside(member, wait)
  if (isWoken) return proceed({ _tag: "Read", news: newsFor(state, run, member) })
  const model = modelFor(state, member)
  // Outside the pool, a spawner can name only the default, though a founder's own model may have that name too.
  const isDefault = member.parent !== undefined && member.model !== undefined && !state.pool.has(member.model)
  return proceed(
    {
      _tag: "Go",
      role: member.role,
      model: isDefault && model === state.defaultModel?.name ? undefined : model,
      appendix: state.settings.protocolAppendix
    },
    { event: { type: "colony:turn.started", taskId, model: model ?? state.defaultModel?.name } }
  )
}
