import { concerns, hasNews } from "./Attention.ts"
import { type Channel, channelKey, channelNamed, hasRoom, homeOf, type Item, type Member, type State } from "./State.ts"
import type { Filter, Wait } from "./Schemas.ts"

const anything = "*"

const keysOf = (state: State, { channels, tags, types }: Filter): ReadonlyArray<string> =>
  channels?.map((name) => `#${channelKey(channelNamed(state, name)?.name ?? name)}`) ??
  tags?.map((tag) => `+${tag}`) ??
  types ?? [anything]

const keysIn = ({ channel, foldedTags = [], type }: Item) => [
  anything,
  type,
  ...(channel ? [`#${channelKey(homeOf(channel).name)}`] : []),
  ...foldedTags.map((tag) => `+${tag}`)
]

export const unpark = ({ parking }: State, member: Member): void => {
  for (const key of parking.asleep.get(member) ?? []) parking.sleepers.get(key)?.delete(member)
  for (const place of [parking.asleep, parking.ready, parking.delayed, parking.outOfBudget]) place.delete(member)
}

const sleep = (state: State, member: Member) => {
  const { asleep, sleepers } = state.parking
  const keys = ["pinned", ...member.filters.flatMap((filter) => keysOf(state, filter))]
  asleep.set(member, keys)
  for (const key of keys) sleepers.set(key, (sleepers.get(key) ?? new Set<Member>()).add(member))
}

export const park = (state: State, member: Member, kind: string | undefined, now: number): void => {
  const { outOfBudget, delayed, ready } = state.parking
  if (kind === "asleep") sleep(state, member)
  else if (kind === "delay") delayed.set(member, now)
  else (kind === "budget" ? outOfBudget : ready).add(member)
}

/** A member that was set aside for one reason may by now wait for another. */
export const waitOf = (state: State, member: Member): Wait | undefined => {
  const { asleep, delayed, outOfBudget, ready } = state.parking
  if (asleep.has(member)) return "asleep"
  if (outOfBudget.has(member)) return "budget"
  if (!ready.has(member) && !delayed.has(member)) return undefined
  if (state.settings.paused) return "paused"
  if (!hasRoom(state)) return "turns"
  return delayed.has(member) ? "delay" : "slot"
}

/** `cause` is the event that wakes it. */
export const wake = (state: State, member: Member, cause: number): void => {
  if (!state.parking.asleep.has(member)) return
  if (!member.step.refusal) member.quietUpTo = cause - 1
  unpark(state, member)
  state.parking.ready.add(member)
}

/** The sleepers that an event concerns. It looks only at those who might be, however many others sleep. */
export const concernedBy = (state: State, item: Item): Array<Member> => {
  const { asleep, sleepers } = state.parking
  if (asleep.size === 0) return []
  const addressee = item.to === undefined ? undefined : state.members.get(item.to)
  const near = keysIn(item).flatMap((key) => [...(sleepers.get(key) ?? [])])
  return [...(addressee ? [addressee] : []), ...near].filter(
    (member) => asleep.has(member) && concerns(state, member, item)
  )
}

/** After a merge, sleepers listen under other keys, and earlier posts may concern them. */
export const reindex = (state: State, merged: ReadonlyArray<Channel>): void => {
  const { sleepers } = state.parking
  for (const member of new Set(merged.flatMap(({ name }) => [...(sleepers.get(`#${channelKey(name)}`) ?? [])]))) {
    unpark(state, member)
    if (hasNews(state, member)) state.parking.ready.add(member)
    else sleep(state, member)
  }
}
