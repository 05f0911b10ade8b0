import Queue from "tinyqueue"
import type { Collections } from "../archive/Archive.ts"
import type { Log } from "../archive/Log.ts"
import type { Table } from "../archive/Table.ts"
import type { Claims } from "../domain/Board.ts"
import type { Event, EventOf } from "../domain/Event.ts"

export type Posted = EventOf<"channel.posted">

/** A claim's holders, each with the time at which their hold expires. */
type Holders = Map<string, number | undefined>

/** The claims of one channel. */
export class Channel {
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
  /** By channel, in order of id. */
  readonly notes = new Map<string, Log<Posted>>()
  readonly channelOfNote: Log<readonly [id: number, channel: string]>
  /** For each hash, the first note with it in each channel, oldest first. */
  readonly firsts: Table<ReadonlyArray<readonly [id: number, channel: string]>>
  /** This and the next are by `within`. */
  readonly notesByAuthor: Table<number>
  readonly resultsByTask: Table<number>
  /** The top is always a hold that still stands. */
  readonly expiries = new Queue<Expiry>([], (a, b) => a.at - b.at)
  /** The holds of members who have dropped out, which are freed next. */
  forfeited: Array<Hold> = []

  constructor(readonly collections: Collections) {
    this.channelOfNote = collections.log("note-channels", ([id]) => id)
    this.firsts = collections.table("first-notes")
    this.notesByAuthor = collections.table("author-notes")
    this.resultsByTask = collections.table("task-results")
  }
}

export const within = (channel: string, name: string): string => `${channel.length} ${channel}${name}`

/** The id of the first note with this hash, in one channel or in any. */
export const firstNote = ({ firsts }: State, hash: string, channel?: string): number | undefined =>
  firsts.get(hash)?.find(([, name]) => name === (channel ?? name))?.[0]

const open = (state: State, name: string) => {
  const known = state.channels.get(name)
  if (known) return known
  const channel = new Channel()
  state.channels.set(name, channel)
  state.notes.set(
    name,
    state.collections.log(`notes ${name}`, ({ sequence }) => sequence)
  )
  return channel
}

export const save = ({ channels, expiries, forfeited }: State) => ({
  channels: Array.from(channels, ([name, { free, held, keysByHolder, offered }]) => ({
    name,
    offered: [...offered],
    free: [...free],
    held: Array.from(held, ([key, holders]) => [key, [...holders]] as const),
    keysByHolder: Array.from(keysByHolder, ([holder, keys]) => [holder, [...keys]] as const)
  })),
  expiries: expiries.data,
  forfeited
})

export const restore = (state: State, saved: ReturnType<typeof save>): void => {
  for (const { free, held, keysByHolder, name, offered } of saved.channels) {
    const channel = open(state, name)
    for (const key of offered) channel.offered.add(key)
    for (const key of free) channel.free.add(key)
    for (const [key, holders] of held)
      channel.held.set(key, new Map(holders.map(([holder, at]) => [holder, at ?? undefined])))
    for (const [holder, keys] of keysByHolder) channel.keysByHolder.set(holder, new Set(keys))
  }
  for (const expiry of saved.expiries) state.expiries.push(expiry)
  state.forfeited = saved.forfeited
}

export const channelOf = (state: State, name: string): Channel => state.channels.get(name) ?? new Channel()

/** Up to `limit` notes with ids above `after`, the first or the `latest`, and how many more there are. */
export const page = (state: State, name: string, after: number, limit = Infinity, latest = false) => {
  const notes = state.notes.get(name)
  if (!notes) return { notes: [], more: 0 }
  const first = notes.placeAfter(after)
  const more = Math.max(0, notes.length - first - limit)
  return { notes: latest ? notes.slice(first + more) : notes.slice(first, first + limit), more }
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

const increment = (counts: Table<number>, name: string) => counts.set(name, (counts.get(name) ?? 0) + 1)

const dropStaleExpiries = (state: State) => {
  for (let top = state.expiries.peek(); top; top = state.expiries.peek()) {
    if (channelOf(state, top.channel).held.get(top.key)?.get(top.holder) === top.at) return
    state.expiries.pop()
  }
}

const countsOf = (state: State, { author, channel, kind, taskId }: Posted) => [
  [state.notesByAuthor, within(channel, author)] as const,
  ...(kind === "result" && taskId !== undefined ? [[state.resultsByTask, within(channel, taskId)] as const] : [])
]

/** Looks at what `apply` will. */
export const prepare = (state: State, event: Event): void => {
  if (event.type !== "channel.posted") return
  state.firsts.expect([event.hash])
  for (const [counts, name] of countsOf(state, event)) counts.expect([name])
}

export const apply = (state: State, event: Event): void => {
  if (!("channel" in event)) return
  const channel = open(state, event.channel)
  switch (event.type) {
    case "channel.posted":
      state.notes.get(event.channel)?.push(event)
      state.channelOfNote.push([event.sequence, event.channel])
      if (event.duplicateOf === undefined)
        state.firsts.set(event.hash, [...(state.firsts.get(event.hash) ?? []), [event.sequence, event.channel]])
      for (const [counts, name] of countsOf(state, event)) increment(counts, name)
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
      const keys = channel.keysByHolder.get(holder)
      if (keys?.delete(key) && keys.size === 0) channel.keysByHolder.delete(holder)
      if (holders?.size === 0 && channel.held.delete(key) && channel.offered.has(key)) channel.free.add(key)
      state.forfeited = state.forfeited.filter((hold) => !isSame(hold, event))
      return dropStaleExpiries(state)
    }
  }
}
