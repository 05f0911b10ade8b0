import type { Fold } from "@effect-swarm/core"
import { canonical, cardOf, fits } from "./Attention.ts"
import { unknownChannel } from "./Channels.ts"
import type { Card, Query } from "./Commands.ts"
import { channelNamed, type Item, main, type State } from "./State.ts"
import { listed, quoted } from "./Text.ts"

/** A search's best first, the oldest first after `since`, and otherwise the newest first. */
function* candidates(state: State, { among, last, since }: Query): Generator<Item | undefined> {
  const { items } = state
  if (among) {
    for (const id of among.slice(last === undefined ? 0 : among.indexOf(last) + 1))
      if (id > (since ?? 0)) yield state.items.get(id)
  } else if (since !== undefined) {
    for (let place = items.placeAfter(last ?? since); place < items.length; place++) yield items.at(place)
  } else {
    for (let place = items.placeAfter((last ?? Infinity) - 1) - 1; place >= 0; place--) yield items.at(place)
  }
}

const faultOf = (state: State, { channels, to }: Query) => {
  const unknown = channels?.find((name) => !channelNamed(state, name))
  if (unknown !== undefined) return unknownChannel(state, unknown)
  if (to === undefined || state.members.has(to)) return undefined
  return `There is no agent named ${quoted(to)}. There are: ${listed([...state.members.keys()])}.`
}

const exactFields = ["author", "kind", "to"] as const

/** Gives one card more than the limit, if there is one, to show that the list was cut. A string is a refusal. */
export const select = (state: State, wanted: Query, run: Fold.Run): Array<Card> | string => {
  const fault = faultOf(state, wanted)
  if (fault !== undefined) return fault
  const filter = canonical(wanted)
  const exact = exactFields.filter((field) => wanted[field] !== undefined)
  const found: Array<Item> = []
  for (const item of candidates(state, wanted)) {
    if (!item || !fits(state, filter, item) || exact.some((field) => item[field] !== wanted[field])) continue
    if (wanted.pinned && !state.pinners.has(item.id)) continue
    if (wanted.unclaimed && run.holders(main, String(item.id)).length > 0) continue
    if (found.push(item) > wanted.limit) break
  }
  return found.map((item) => cardOf(state, run, item))
}

export const feedSize = 1000

/** The next events for a search index. */
export const feed = (state: State, after: number, run: Fold.Run): Array<Card> => {
  const from = state.items.placeAfter(after)
  return state.items.slice(from, from + feedSize).map((item) => cardOf(state, run, item))
}
