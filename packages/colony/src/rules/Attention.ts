import type { Fold } from "@effect-swarm/core"
import type { Card, News } from "./Commands.ts"
import { type Channel, channelKey, homeOf, type Item, main, type Member, type State } from "./State.ts"
import { type Filter, housekeeping } from "./Schemas.ts"
import { folded } from "./Text.ts"

const tidy = <A>(list: ReadonlyArray<A> | undefined) => (list?.length ? [...new Set(list)].toSorted() : undefined)

/** The one stored form of all the ways to write a filter. */
export const canonical = ({ channels, tags, text, types }: Filter): Filter => ({
  channels: tidy(channels?.map(channelKey)),
  types: tidy(types),
  tags: tidy(tags?.map(folded)),
  text: text ? folded(text) : undefined
})

export const isSame = (a: Filter, b: Filter): boolean => JSON.stringify(canonical(a)) === JSON.stringify(canonical(b))

const isIn = (item: Item, channel: Channel | undefined) =>
  item.channel !== undefined && channel !== undefined && homeOf(channel) === homeOf(item.channel)

/** Whether an event meets all of a canonical filter but its text. */
export const fits = (state: State, { channels, tags, types }: Omit<Filter, "text">, item: Item): boolean =>
  (types?.includes(item.type) ?? true) &&
  (channels?.some((key) => isIn(item, state.channels.get(key))) ?? true) &&
  (tags === undefined || (item.foldedTags?.some((tag) => tags.includes(tag)) ?? false))

/** The machine reads no body, so it knows only what was noted when the event was posted. */
const contains = ({ texts }: State, item: Item, text: string): boolean | "unknown" => {
  if (item.body === undefined) return folded(item.text ?? "").includes(text)
  return item.matched && item.id > (texts.get(text)?.since ?? Infinity) ? item.matched.includes(text) : "unknown"
}

const isHousekeeping = ({ type }: Item) => housekeeping.some((each) => each === type)

/** Whether the event concerns the member. If that hangs on its body, this gives the texts to look for there. */
export const concerns = (state: State, member: Member, item: Item): "urgent" | boolean | Array<string> => {
  if (item.author === member.name) return false
  if (item.to === member.name) return "urgent"
  if (member.step.refusal) return false
  if (item.type === "pinned") return "urgent"
  let texts: Array<string> | undefined
  for (const filter of member.filters) {
    if ((!filter.types && isHousekeeping(item)) || !fits(state, filter, item)) continue
    if (filter.text === undefined) return true
    const found = contains(state, item, filter.text)
    if (found === true) return true
    if (found === "unknown") (texts ??= []).push(filter.text)
  }
  return texts ?? false
}

const firstUnchecked = ({ items }: State, { cursor, quietUpTo }: Member) =>
  items.placeAfter(Math.max(cursor, quietUpTo))

/** A filter also sees what came before it was added, so that nothing is missed between deciding to sleep and sleeping. */
export const hasNews = (state: State, member: Member): boolean => {
  const { items } = state
  for (let place = firstUnchecked(state, member), item; (item = items.at(place)); place++)
    if (concerns(state, member, item)) return true
  return false
}

export const cardOf = (state: State, run: Fold.Run, item: Item): Card => {
  const { author, body, channel, duplicateOf, id, kind, refs, tags, text, to, type } = item
  const holders = run.holders(main, String(id))
  return {
    id,
    type,
    author,
    channel: channel && homeOf(channel).name,
    to,
    kind,
    tags,
    refs,
    duplicate_of: duplicateOf,
    claimed_by: holders.length > 0 ? holders : undefined,
    pinned: state.pinners.has(id) || undefined,
    text,
    body
  }
}

/** The most events of a digest. */
export const digestSize = 30

export const newsFor = (state: State, run: Fold.Run, member: Member): News => {
  const [urgent, latest]: [Array<Item>, Array<Item>] = [[], []]
  const unchecked: Array<News["unchecked"][number]> = []
  const { items } = state
  for (let place = firstUnchecked(state, member), item; (item = items.at(place)); place++) {
    const concern = concerns(state, member, item)
    if (Array.isArray(concern)) unchecked.push({ card: cardOf(state, run, item), texts: concern })
    else if (concern) (concern === "urgent" ? urgent : latest).push(item)
  }
  const last = (some: Array<Item>) => some.slice(-digestSize).map((item) => cardOf(state, run, item))
  const more = Math.max(0, urgent.length - digestSize) + Math.max(0, latest.length - digestSize)
  return { after: member.cursor, upTo: run.sequence, urgent: last(urgent), latest: last(latest), unchecked, more }
}
