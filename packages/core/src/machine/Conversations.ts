import Queue from "tinyqueue"
import type { Collections } from "../archive/Archive.ts"
import type { Codec } from "../archive/Pages.ts"
import type { Table } from "../archive/Table.ts"
import { type Entry, type Receipt, threadOf } from "../domain/Attempt.ts"
import type { Event, EventOf } from "../domain/Event.ts"

/** What a task has said and done, without the content. */
export class Conversation {
  inherited: Entry | undefined
  entries: Array<Entry> = []
  /** Entries up to this sequence came before the last retry, and count toward no limit. */
  countFrom = 0
  readonly receipts = new Map<string, Receipt>()
  forgottenCalls: ReadonlyArray<Receipt> = []
  restartedAt = 0
  /** The sequences of messages that the agent has not read. */
  unread: Array<number> = []
  /** Those of all its messages that came by request, and not from a facet. */
  readonly pinned: Array<number> = []
}

/** What a task's view needs of its conversation, which may be very long. */
interface Summary {
  /** Whether its model was ever sent less than the whole. */
  readonly trimmed: boolean
  /** The calls that have not finished. */
  readonly open: number
}

const plain: Summary = { trimmed: false, open: 0 }

interface Expiry {
  readonly taskId: string
  readonly toolCallId: string
  readonly at: number
}

const codec: Codec<Conversation, Omit<Conversation, "receipts"> & { readonly receipts: ReadonlyArray<Receipt> }> = {
  encode: (conversation) => ({ ...conversation, receipts: [...conversation.receipts.values()] }),
  decode: (stored) => {
    const receipts = new Map(stored.receipts.map((receipt) => [receipt.toolCallId, receipt]))
    return Object.assign(new Conversation(), stored, { receipts })
  }
}

export class State {
  readonly byTask: Table<Conversation>
  /** Only those that are not plain. */
  readonly summaries: Table<Summary>
  /** The calls of unfinished tasks that wait for a verdict. */
  readonly awaiting = new Set<string>()
  /** The top is always a call that still waits. */
  readonly expiries = new Queue<Expiry>([], (a, b) => a.at - b.at)
  /** The sequence of the latest request that was accepted. */
  requestedAt = 0
  /** That of the latest retry. */
  retriedAt = 0

  constructor(collections: Collections) {
    this.byTask = collections.table("conversations", codec)
    this.summaries = collections.table("summaries")
  }
}

export const save = ({ awaiting, expiries, requestedAt, retriedAt }: State) => ({
  awaiting: [...awaiting],
  expiries: expiries.data,
  requestedAt,
  retriedAt
})

export const restore = (state: State, { awaiting, expiries, ...rest }: ReturnType<typeof save>): void => {
  Object.assign(state, rest)
  for (const toolCallId of awaiting) state.awaiting.add(toolCallId)
  for (const expiry of expiries) state.expiries.push(expiry)
}

export const receiptsOf = (state: State, taskId: string): ReadonlyArray<Receipt> => [
  ...(state.byTask.get(taskId)?.receipts.values() ?? [])
]

export const summaryOf = ({ summaries }: State, taskId: string): Summary => summaries.get(taskId) ?? plain

const summarise = (state: State, taskId: string, change: Partial<Summary>) => {
  const summary = { ...summaryOf(state, taskId), ...change }
  if (summary.trimmed || summary.open > 0) state.summaries.set(taskId, summary)
  else if (state.summaries.has(taskId)) state.summaries.delete(taskId)
}

const isOpen = (receipt: Receipt | undefined) => receipt !== undefined && receipt.stage._tag !== "Finished"

/** Those that have not finished. */
export const openReceiptsOf = (state: State, taskId: string): ReadonlyArray<Receipt> =>
  summaryOf(state, taskId).open > 0 ? receiptsOf(state, taskId).filter(isOpen) : []

/** Whether nobody can know if the call took effect, once the attempt that started it is gone. */
export const isUncertain = ({ stage }: Receipt): boolean => stage._tag === "Started" && !stage.idempotent

/** Whether the task's next attempt has something to do about the call. */
export const isAnswered = ({ stage, thread }: Receipt): boolean =>
  thread === undefined && (stage._tag === "Answered" || stage._tag === "Supplied")

export const hasFinalAnswer = (state: State, taskId: string): boolean => {
  const last = state.byTask.get(taskId)?.entries.findLast((entry) => threadOf(entry) === undefined)
  return last?.type === "model.replied" && last.final === true
}

/** Whether the task's agent, or one that it nested, ended on an answer that it was made to give. */
export const wasForced = (state: State, taskId: string): boolean => {
  const latest = new Map(state.byTask.get(taskId)?.entries.map((entry) => [threadOf(entry), entry]))
  return [...latest.values()].some((entry) => entry.type === "model.replied" && entry.final && entry.forced)
}

/** For changing it. */
const conversationOf = ({ byTask }: State, taskId: string) =>
  byTask.set(taskId, byTask.get(taskId) ?? new Conversation())

const countAnew = (state: State, taskId: string, sequence: number) => {
  if (state.byTask.has(taskId)) conversationOf(state, taskId).countFrom = sequence
}

const stopAwaiting = (state: State, toolCallIds: Iterable<string>) => {
  for (const id of toolCallIds) state.awaiting.delete(id)
  for (let top = state.expiries.peek(); top && !state.awaiting.has(top.toolCallId); top = state.expiries.peek()) {
    state.expiries.pop()
  }
}

type CallEvent = Extract<Event, { readonly toolCallId: string }>

const untouched = { verdict: undefined, shown: undefined, dispatch: undefined, wasAuthorised: false }

const update = (state: State, event: CallEvent, change: Pick<Receipt, "stage"> & Partial<Receipt>) => {
  const { taskId, toolCallId } = event
  const { receipts } = conversationOf(state, taskId)
  const fresh = "tool" in event ? { tool: event.tool, thread: event.thread, ...untouched } : undefined
  const known = receipts.get(toolCallId)
  const before = known ?? fresh
  if (!before) return
  const receipt = { taskId, toolCallId, ...before, ...change }
  receipts.set(toolCallId, receipt)
  const opened = Number(isOpen(receipt)) - Number(isOpen(known))
  if (opened !== 0) summarise(state, taskId, { open: summaryOf(state, taskId).open + opened })
}

const awaitApproval = (state: State, event: EventOf<"approval.requested">) => {
  const { expiresAt, sequence, taskId, toolCallId } = event
  update(state, event, { stage: { _tag: "AwaitingApproval", sequence, expiresAt }, shown: sequence })
  state.awaiting.add(toolCallId)
  if (expiresAt !== undefined) state.expiries.push({ taskId, toolCallId, at: expiresAt })
}

const reset = (state: State, conversation: Conversation) => {
  // A fresh start forgets what the agent did, but not what it was told.
  const read = conversation.entries.flatMap((entry) => (entry.type === "message.delivered" ? [entry.message] : []))
  conversation.unread = [...read, ...conversation.unread]
  conversation.entries = []
  stopAwaiting(state, conversation.receipts.keys())
  conversation.forgottenCalls = [
    ...conversation.forgottenCalls,
    ...[...conversation.receipts.values()].filter(({ dispatch }) => dispatch)
  ]
  conversation.receipts.clear()
}

/** A fork asks anew about each call that has not run. */
const forgetVerdicts = (state: State, dropped: ReadonlyArray<string>) => {
  for (const taskId of dropped) {
    state.byTask.delete(taskId)
    summarise(state, taskId, plain)
  }
  for (const [taskId] of state.byTask.entries()) {
    const { receipts } = conversationOf(state, taskId)
    for (const { dispatch, stage, toolCallId } of receipts.values()) {
      if (!dispatch && stage._tag !== "Finished") receipts.delete(toolCallId)
    }
    summarise(state, taskId, { open: [...receipts.values()].filter(isOpen).length })
  }
  stopAwaiting(state, [...state.awaiting])
}

/** Looks at the conversation that `apply` will. */
export const prepare = ({ awaiting, byTask, summaries }: State, event: Event): void => {
  const isConcerned =
    /^(agent|model|message|approval|tool)\./.test(event.type) ||
    (event.type === "task.requeued" && event.reason === "retry") ||
    (awaiting.size > 0 && /^task\.(completed|failed|cancelled)/.test(event.type))
  if (!isConcerned || !("taskId" in event) || event.taskId === undefined) return
  for (const table of [byTask, summaries]) table.expect([event.taskId])
}

export const apply = (state: State, event: Event): void => {
  const { sequence } = event
  switch (event.type) {
    case "run.forked":
      for (const taskId of event.reopened) countAnew(state, taskId, sequence)
      return forgetVerdicts(state, event.dropped)
    case "agent.inherited":
      conversationOf(state, event.taskId).inherited = event
      return
    case "agent.prompted":
    case "model.replied":
      conversationOf(state, event.taskId).entries.push(event)
      return
    case "task.retrying":
      state.retriedAt = sequence
      return
    case "agent.reset": {
      const conversation = conversationOf(state, event.taskId)
      if (sequence !== state.retriedAt + 1) conversation.restartedAt = sequence
      summarise(state, event.taskId, plain)
      return reset(state, conversation)
    }
    case "model.called":
      if (event.trimmed) summarise(state, event.taskId, { trimmed: true })
      return
    case "request.accepted":
      state.requestedAt = sequence
      return
    case "message.received": {
      const { pinned, unread } = conversationOf(state, event.taskId)
      unread.push(sequence)
      if (sequence === state.requestedAt + 1) pinned.push(sequence)
      return
    }
    case "message.delivered": {
      const conversation = conversationOf(state, event.taskId)
      conversation.unread = conversation.unread.filter((message) => message !== event.message)
      conversation.entries.push(event)
      return
    }
    case "approval.requested":
      return awaitApproval(state, event)
    case "approval.answered":
      stopAwaiting(state, [event.toolCallId])
      return update(state, event, { stage: { _tag: "Answered" }, verdict: event })
    case "tool.authorised":
      return update(state, event, { stage: { _tag: "Answered" }, wasAuthorised: true })
    case "tool.delegated":
      return update(state, event, { stage: { _tag: "AwaitingClient", sequence }, dispatch: event })
    case "tool.started":
      return update(state, event, {
        stage: { _tag: "Started", sequence, idempotent: event.idempotent ?? false },
        dispatch: event
      })
    case "tool.supplied":
      return update(state, event, { stage: { _tag: "Supplied", sequence, isError: event.isError } })
    case "tool.finished":
      conversationOf(state, event.taskId).entries.push(event)
      return update(state, event, { stage: { _tag: "Finished", isError: event.isError } })
    case "task.requeued":
      if (event.reason === "retry") countAnew(state, event.taskId, sequence)
      return
    case "task.completed":
    case "task.failed":
    case "task.cancelled":
      if (state.awaiting.size > 0) stopAwaiting(state, state.byTask.get(event.taskId)?.receipts.keys() ?? [])
  }
}
