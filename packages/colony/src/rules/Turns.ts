import type { Fold } from "@effect-swarm/core"
import { hasNews, newsFor } from "./Attention.ts"
import type { CommandOf, Farewell, Order } from "./Commands.ts"
import { releases } from "./Notes.ts"
import { reasons } from "./Parking.ts"
import { type Decision, type Draft, hasRoom, main, type Member, modelFor, type State } from "./State.ts"

const order = (reply: Order, ...drafts: Array<Draft>): Decision => ({ drafts, reply })

const again = (...drafts: Array<Draft>) => order({ _tag: "AskAgain" }, ...drafts)

const tell = (taskId: string, text: string): Draft => ({
  event: { type: "message.received", taskId, by: "colony" },
  body: text
})

export const setAside = ({ name }: Member, reason: string): Decision => ({
  drafts: [{ event: { type: "task.waiting", taskId: name, reason } }]
})

const freeing = ({ name }: Member, run: Fold.Run) => releases(name, run.keysHeldBy(main, name), "freed")

const leaving = (member: Member, farewell: Farewell, run: Fold.Run): Array<Draft> => [
  { event: { type: "colony:agent.done", taskId: member.name }, body: farewell },
  ...freeing(member, run)
]

export const complete = (member: Member, farewell: Farewell, run: Fold.Run): Decision =>
  member.farewell === undefined
    ? { drafts: leaving(member, farewell, run), reply: "You are done." }
    : "You have already completed. Do nothing more."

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

const afterProse = (member: Member, text: string, run: Fold.Run) => {
  const { name: taskId } = member
  if (member.filters.length > 0)
    return again({ event: { type: "colony:agent.idled", taskId, prose: true }, body: { text } })
  if (member.reminded) return again(...leaving(member, { summary: text }, run))
  return again({ event: { type: "colony:agent.reminded", taskId } }, tell(taskId, reminder))
}

/** After this many turns in a row, a member gives its slot to one that waits, so that busy ones can't starve the rest. */
const fairShare = 4

/** Why the member may not take a turn now. */
const obstacle = (state: State, { step, streak }: Member, { concurrency, counts }: Fold.Run) => {
  const { parking, settings } = state
  if (settings.paused) return reasons.paused
  if (!hasRoom(state)) return reasons.turns
  if (settings.turnDelay > 0 && !step.hasWaited) return reasons.delay
  const isCrowded = counts.running >= concurrency && counts.pending + parking.line.size + parking.delayed.size > 0
  return isCrowded && streak >= fairShare ? reasons.slot : undefined
}

/** What a member does between two replies of its model. */
export const turn = (
  state: State,
  member: Member,
  { answer, defaultModel, farewell }: CommandOf<"Turn">,
  run: Fold.Run
): Decision => {
  const { name: taskId, step } = member
  const hasMessages = run.hasMessages(taskId)
  if (defaultModel && defaultModel.name !== state.defaultModel?.name)
    return again({ event: { type: "colony:model.defaulted", model: defaultModel } })
  // A message that was accepted gets a reply, even from a member that has completed.
  if (member.farewell !== undefined && !(hasMessages && hasRoom(state))) {
    if (!farewell) return order({ _tag: "Leave", farewell: member.farewell })
    return { drafts: [...freeing(member, run), { event: { type: "task.completed", taskId }, body: farewell }] }
  }
  if (step.refusal?.isReported === false) {
    return again({
      event: { type: "colony:agent.refused", taskId, model: member.lastModel ?? "", reason: step.refusal.reason }
    })
  }
  const isSummoned = member.summonedAt > member.cursor
  if (answer !== undefined && step.isFresh && !hasMessages && (member.filters.length > 0 || !isSummoned))
    return afterProse(member, answer, run)

  const isWoken = !step.hasDigest && (step.rests ? hasNews(state, member) : isSummoned)
  if (step.rests && !hasMessages && !isWoken && !step.hasDigest) return setAside(member, reasons.asleep)
  const reason = obstacle(state, member, run)
  if (reason !== undefined) return setAside(member, reason)
  if (isWoken) return order({ _tag: "Read", news: newsFor(state, run, member) })
  const model = modelFor(state, member)
  return order(
    { _tag: "Go", role: member.role, model, appendix: state.settings.protocolAppendix },
    { event: { type: "colony:turn.started", taskId, model: model ?? state.defaultModel?.name } }
  )
}
