import { mainChannel, type NewNote, type Verb, type Write } from "../domain/Board.ts"
import type { CallAddress } from "../domain/Command.ts"
import type { Draft, EventOf } from "../domain/Event.ts"
import { text } from "../domain/Message.ts"
import { quote } from "../text/Format.ts"
import * as Board from "./Board.ts"
import type { Decided, State } from "./State.ts"
import type { Task } from "./Tasks.ts"

/** What a verb does and what the model is told, or the refusal that it is told instead. */
type ToolEffect = { readonly drafts: ReadonlyArray<Draft>; readonly said: string } | string

export interface Author {
  readonly author: string
  readonly taskId?: string | undefined
}

export const authorOf = ({ id, plan }: Task): Author => ({ author: plan.member ?? id, taskId: id })

export const groupOf = ({ plan }: Task): string => plan.group ?? mainChannel

export const refFault = (
  { board }: State,
  { refs = [] }: NewNote,
  visible?: ReadonlyArray<string>
): string | undefined => {
  const unknown = refs.find((id) => {
    const channel = board.channelOfNote.get(id)?.[1]
    return channel === undefined || visible?.includes(channel) === false
  })
  return unknown === undefined
    ? undefined
    : `There is no note ${unknown} to cite. Cite only the ids of notes that you have read.`
}

export const posted = (
  { board }: State,
  { body, ...note }: NewNote,
  author: Author,
  first?: number
): Draft<"channel.posted"> => ({
  event: {
    type: "channel.posted",
    ...author,
    ...note,
    duplicateOf: Board.firstNote(board, note.hash, note.channel) ?? first
  },
  body
})

export const released = (holds: ReadonlyArray<Board.Hold>, reason: EventOf<"claim.released">["reason"]): Array<Draft> =>
  holds.map(({ channel, holder, key }) => ({ event: { type: "claim.released", channel, key, holder, reason } }))

/** The events of a reducer's writes, which come first in its decision. */
export const written = (state: State, task: Task, writes: ReadonlyArray<Write>): Array<Draft> => {
  const drafts: Array<Draft> = []
  const firsts = new Map<string, number>()
  const freed = new Set<string>()
  for (const write of writes) {
    if (write._tag === "Post") {
      const name = write.note.hash + write.note.channel
      drafts.push(posted(state, write.note, authorOf(task), firsts.get(name)))
      if (!firsts.has(name)) firsts.set(name, state.sequence + drafts.length)
    } else if (write._tag === "Offer") {
      drafts.push({ event: { type: "claim.offered", taskId: task.id, channel: write.channel, keys: write.keys } })
    } else {
      const holders = write.holders && new Set(write.holders)
      for (const hold of Board.holdsIn(state.board, write.channel)) {
        const name = JSON.stringify(hold)
        if (holders?.has(hold.holder) === false || freed.has(name)) continue
        freed.add(name)
        drafts.push(...released([hold], "freed"))
      }
    }
  }
  return drafts
}

const post = (state: State, task: Task, { limits, note, visible }: Extract<Verb, { _tag: "Post" }>): ToolEffect => {
  const author = authorOf(task)
  const { notes, notesByAuthor, resultsByTask } = state.board
  const isAt = (limit: number | undefined, count = 0) => count >= (limit ?? Infinity)
  if (isAt(limits.notes, notes.get(note.channel)?.length))
    return `The board is full, at ${limits.notes} note(s). Put what you found in your answer.`
  if (isAt(limits.notesPerAuthor, notesByAuthor.get(Board.within(note.channel, author.author)))) {
    return `You have posted your ${limits.notesPerAuthor} note(s). Put what you found in your answer.`
  }
  if (note.kind === "result" && isAt(limits.resultsPerTask, resultsByTask.get(Board.within(note.channel, task.id)))) {
    return `You may post ${limits.resultsPerTask} note(s) of the kind "result" in a turn, and have. Use another kind, or end your turn.`
  }
  const draft = posted(state, note, author)
  const { duplicateOf } = draft.event
  return (
    refFault(state, note, visible) ?? { drafts: [draft], said: JSON.stringify({ id: state.sequence + 1, duplicateOf }) }
  )
}

const shown = 20

const list = (names: Iterable<string>, size: number) => {
  const first: Array<string> = []
  for (const name of names) if (first.push(quote(name)) === shown) break
  return size === 0 ? "none" : first.join(", ") + (size > shown ? `, and ${size - shown} more` : "")
}

const take = (
  state: State,
  task: Task,
  { canJoin, join, key, ttl }: Extract<Verb, { _tag: "Take" }>,
  now: number
): ToolEffect => {
  const [channel, { author: holder }] = [groupOf(task), authorOf(task)]
  const { free, held, offered } = Board.channelOf(state.board, channel)
  const stillFree = offered.size > 0 ? `Still free: ${list(free, free.size)}.` : "Any key that nobody holds is free."
  if (offered.size > 0 && !offered.has(key)) return `${quote(key)} is not on offer. ${stillFree}`
  const holders = held.get(key)
  const joined = holders !== undefined && !holders.has(holder)
  if (joined && !(join && canJoin)) {
    return `${quote(key)} is held by ${list(holders.keys(), holders.size)}. ${stillFree}${canJoin ? " To work on it too, set join." : ""}`
  }
  const expiresAt = ttl === undefined ? undefined : now + ttl
  return {
    drafts: [
      { event: { type: "claim.taken", taskId: task.id, channel, key, holder, joined: joined || undefined, expiresAt } }
    ],
    said: `You hold ${quote(key)}${joined ? `, with ${list(holders.keys(), holders.size)}` : ""}.`
  }
}

const release = (state: State, task: Task, key: string): ToolEffect => {
  const [channel, { author: holder }] = [groupOf(task), authorOf(task)]
  const own = Board.channelOf(state.board, channel).keysByHolder.get(holder) ?? new Set()
  if (!own.has(key)) return `You do not hold ${quote(key)}. You hold: ${list(own, own.size)}.`
  return { drafts: released([{ channel, key, holder }], "released"), said: `You released ${quote(key)}.` }
}

/** Adds a call's receipt to what the call does, so that no crash can repeat it. */
export const withReceipt = (task: Task, { preface = [], ...call }: CallAddress, outcome: ToolEffect): Decided => {
  const isError = typeof outcome === "string"
  const content = [...preface, text(isError ? outcome : outcome.said)]
  const receipt: Draft = {
    event: { type: "tool.finished", taskId: task.id, ...call, isError },
    body: JSON.stringify(content)
  }
  return { drafts: [...(isError ? [] : outcome.drafts), receipt], reply: { _tag: "Performed", isError, content } }
}

export const perform = (state: State, task: Task, verb: Verb, now: number): ToolEffect =>
  verb._tag === "Post"
    ? post(state, task, verb)
    : verb._tag === "Take"
      ? take(state, task, verb, now)
      : release(state, task, verb.key)
