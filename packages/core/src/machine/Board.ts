import Queue from "tinyqueue"
import type { Claims } from "../domain/Board.ts"
import type { Event, EventOf } from "../domain/Event.ts"

export type Posted = EventOf<"channel.posted">

/** A claim's holders, each with the time at which their hold expires. */
type Holders = Map<string, number | undefined>

export class Channel {
  /** In order of id. */
  readonly notes: Array<Posted> = []
  /** The id of the first note with each text. */
  readonly firsts = new Map<string, number>()
  readonly notesByAuthor = new Map<string, number>()
  readonly resultsByTask = new Map<string, number>()
  /** With no key on offer, any key may be claimed. */
  readonly offered = new Set<string>()
  readonly free = new Set<string>()
  readonly held = new Map<string, Holders>()
  readonly keysByHolder = new Map<string, Set<string>>()
}

export interface Hold {
  readonly channel: string
  readonly key: string
  readonly holder: string
}

interface Expiry extends Hold {
  readonly at: number
}

export class State {
  readonly channels = new Map<string, Channel>()
  readonly channelOfNote = new Map<number, string>()
  /** The top is always a hold that still stands. */
  readonly expiries = new Queue<Expiry>([], (a, b) => a.at - b.at)
  /** The holds of members who have dropped out, which are freed next. */
  forfeited: Array<Hold> = []
}

export const channelOf = (state: State, name: string): Channel => state.channels.get(name) ?? new Channel()

/** Up to `limit` notes with ids above `after`, the first or the `latest`, and how many more there are. */
export const page = (state: State, name: string, after: number, limit = Infinity, latest = false) => {
  const { notes } = channelOf(state, name)
  let [low, high] = [0, notes.length]
  while (low < high) {
    const middle = (low + high) >> 1
    if ((notes[middle]?.sequence ?? 0) > after) high = middle
    else low = middle + 1
  }
  const more = Math.max(0, notes.length - low - limit)
  return { notes: latest ? notes.slice(low + more) : notes.slice(low, low + limit), more }
}

export const claimsOf = (state: State, name: string): Claims => {
  const { held, offered } = channelOf(state, name)
  return {
    held: [...held].map(([key, holders]) => ({ key, holders: [...holders.keys()] })),
    free: [...offered].filter((key) => !held.has(key))
  }
}

export const holdsIn = (state: State, channel: string): Array<Hold> =>
  [...channelOf(state, channel).held].flatMap(([key, holders]) =>
    [...holders.keys()].map((holder) => ({ channel, key, holder }))
  )

export const forfeit = (state: State, channel: string, holder: string): void => {
  for (const key of state.channels.get(channel)?.keysByHolder.get(holder) ?? []) {
    if (!state.forfeited.some((hold) => isSame(hold, { channel, key, holder })))
      state.forfeited.push({ channel, key, holder })
  }
}

const isSame = (a: Hold, b: Hold) => a.channel === b.channel && a.key === b.key && a.holder === b.holder

const increment = (counts: Map<string, number>, name: string) => counts.set(name, (counts.get(name) ?? 0) + 1)

const dropStaleExpiries = (state: State) => {
  for (let top = state.expiries.peek(); top; top = state.expiries.peek()) {
    if (channelOf(state, top.channel).held.get(top.key)?.get(top.holder) === top.at) return
    state.expiries.pop()
  }
}

export const apply = (state: State, event: Event): void => {
  if (!("channel" in event)) return
  const channel = channelOf(state, event.channel)
  state.channels.set(event.channel, channel)
  switch (event.type) {
    case "channel.posted":
      channel.notes.push(event)
      state.channelOfNote.set(event.sequence, event.channel)
      if (event.duplicateOf === undefined) channel.firsts.set(event.hash, event.sequence)
      increment(channel.notesByAuthor, event.author)
      if (event.kind === "result" && event.taskId !== undefined) increment(channel.resultsByTask, event.taskId)
      return
    case "claim.offered":
      for (const key of event.keys) {
        channel.offered.add(key)
        if (!channel.held.has(key)) channel.free.add(key)
      }
      return
    case "claim.taken": {
      const { expiresAt, holder, key } = event
      channel.held.set(key, (channel.held.get(key) ?? new Map<string, number | undefined>()).set(holder, expiresAt))
      channel.keysByHolder.set(holder, (channel.keysByHolder.get(holder) ?? new Set<string>()).add(key))
      channel.free.delete(key)
      if (expiresAt !== undefined) state.expiries.push({ channel: event.channel, key, holder, at: expiresAt })
      return dropStaleExpiries(state)
    }
    case "claim.released": {
      const { holder, key } = event
      const holders = channel.held.get(key)
      holders?.delete(holder)
      channel.keysByHolder.get(holder)?.delete(key)
      if (holders?.size === 0 && channel.held.delete(key) && channel.offered.has(key)) channel.free.add(key)
      state.forfeited = state.forfeited.filter((hold) => !isSame(hold, event))
      return dropStaleExpiries(state)
    }
  }
}
