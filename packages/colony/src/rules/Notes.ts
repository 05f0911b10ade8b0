import type { Facet } from "@effect-swarm/core"
import { canonical, isSame } from "./Attention.ts"
import { noChannel } from "./Channels.ts"
import type { CommandOf } from "./Commands.ts"
import { channelNamed, type Decision, type Draft, main, type Member, type State } from "./State.ts"
import { limits } from "./Schemas.ts"
import { folded, listed, quoted } from "./Text.ts"

const noEvent = (id: number) => `There is no event ${id} that you can see. Use an id from a digest, or from query.`

const addresseeFault = ({ members }: State, author: string, to: string) => {
  const addressee = members.get(to)
  if (to !== author && addressee && !addressee.hasEnded && addressee.completion === undefined) return undefined
  const others = [...members.values()].filter(
    ({ completion, hasEnded, name }) => !hasEnded && completion === undefined && name !== author
  )
  const why = to === author ? "is you" : addressee ? "has finished" : "is no agent's name"
  return `Nothing was posted: ${quoted(to)} ${why}. Leave \`to\` out, or use one of: ${listed(others.map(({ name }) => name))}.`
}

/** A note that meets more filters' texts than this doesn't list them, and is read again by each sleeper that has one. */
const mostMatched = 32

const matchedBy = ({ texts }: State, text: string) => {
  if (texts.size === 0) return undefined
  const plain = folded(text)
  const matched: Array<string> = []
  for (const each of texts.keys()) if (plain.includes(each) && matched.push(each) > mostMatched) return undefined
  return matched
}

export const post = (
  state: State,
  { name }: Member,
  { hash, refs, tags, text, to, ...given }: CommandOf<"Post">,
  { run }: Facet.Occasion
): Decision => {
  const channel = channelNamed(state, given.channel)?.name
  if (channel === undefined) return noChannel(state, given.channel)
  const unknown = refs?.find((id) => !state.items.get(id))
  if (unknown !== undefined) return `Nothing was posted. ${noEvent(unknown)}`
  const fault = to === undefined ? undefined : addresseeFault(state, name, to)
  if (fault !== undefined) return fault
  const matched = matchedBy(state, text)
  const duplicateOf = run.firstNote(hash)
  return {
    drafts: [
      {
        event: {
          type: "channel.posted",
          taskId: name,
          author: name,
          channel,
          tags,
          refs,
          to,
          hash,
          duplicateOf,
          matched
        },
        body: { text }
      }
    ],
    reply: { id: run.sequence + 1, channel, duplicate_of: duplicateOf }
  }
}

export const subscribe = (member: Member, given: CommandOf<"Subscribe">): Decision => {
  const { filters, name: taskId } = member
  const filter = canonical(given.filter)
  const others = filters.filter((each) => !isSame(each, filter))
  const isHeld = others.length < filters.length
  const held = `Yours are: ${JSON.stringify(filters)}`
  if (given.remove && !isHeld)
    return `You have no such subscription. Give the same fields as when you added it. ${held}`
  if (given.remove)
    return {
      drafts: [{ event: { type: "colony:agent.unsubscribed", taskId, filter } }],
      reply: { subscriptions: others }
    }
  if (isHeld) return { drafts: [], reply: { subscriptions: filters } }
  if (filters.length >= limits.filters) return `You may have ${limits.filters} subscriptions. Remove one first. ${held}`
  return {
    drafts: [{ event: { type: "colony:agent.subscribed", taskId, filter } }],
    reply: { subscriptions: [...filters, filter] }
  }
}

export const pin = (
  { items, settings }: State,
  { name: taskId, pins }: Member,
  { eventId, unpin }: CommandOf<"Pin">
): Decision => {
  const held = [...pins]
  if (!items.get(eventId)) return noEvent(eventId)
  if (unpin && !pins.has(eventId)) return `You have not pinned ${eventId}. Your pins: ${listed(held)}.`
  if (unpin)
    return {
      drafts: [{ event: { type: "colony:pin.removed", taskId, eventId } }],
      reply: { pins: held.filter((id) => id !== eventId) }
    }
  if (pins.has(eventId)) return { drafts: [], reply: { pins: held } }
  if (pins.size >= settings.pinSlots)
    return `Your ${settings.pinSlots} pin slot(s) are full, with: ${listed(held)}. Free one with unpin, or just post.`
  return { drafts: [{ event: { type: "colony:pin.added", taskId, eventId } }], reply: { pins: [...held, eventId] } }
}

export const releases = (holder: string, keys: ReadonlyArray<string>, reason: "released" | "freed"): Array<Draft> =>
  keys.map((key) => ({ event: { type: "claim.released", channel: main, key, holder, reason } }))

export const claim = (
  state: State,
  { name }: Member,
  { eventId, join, release }: CommandOf<"Claim">,
  { now, run }: Facet.Occasion
): Decision => {
  if (!state.items.get(eventId)) return noEvent(eventId)
  const key = String(eventId)
  const holders = run.holders(main, key)
  const isHolder = holders.includes(name)
  if (release && !isHolder)
    return `You do not hold ${key}. You hold: ${listed(run.keysHeldBy(main, name).map(Number))}.`
  if (release) return { drafts: releases(name, [key], "released"), reply: { released: eventId } }
  const joined = holders.length > 0 && !isHolder
  if (joined && !join) {
    return {
      drafts: [],
      reply: {
        granted: false,
        holders,
        advice: "Find other work with query and unclaimed, or call again with join to work beside them."
      }
    }
  }
  const { claimTtl } = state.settings
  return {
    drafts: [
      {
        event: {
          type: "claim.taken",
          taskId: name,
          channel: main,
          key,
          holder: name,
          joined: joined || undefined,
          expiresAt: now + claimTtl
        }
      }
    ],
    reply: { granted: true, holders: isHolder ? holders : [...holders, name], expires_in_seconds: claimTtl / 1000 }
  }
}
