import { Facet, type Tool } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { Card } from "../../rules/Commands.ts"
import { facet } from "../../rules/Facet.ts"
import { queryRoom, read, shorten } from "../Cards.ts"
import { search } from "../Search.ts"
import { EventId, list, maybe, Name, Tags, text, Types, verb } from "./Fields.ts"

export const post: Tool.Any = Facet.tool(facet, {
  description:
    "Posts a note to a channel under your name, and gives its id. If someone has posted the same text, you also get that note's id.",
  parameters: Schema.Struct({
    channel: Name,
    body: Schema.String.annotations({ description: "The note's text." }),
    tags: maybe(Tags, "Words to find it by."),
    refs: maybe(list(Schema.Number, 100), "The ids of the events that it builds on."),
    to: maybe(Name, "The name of an agent to wake with it.")
  }),
  execute: ({ body, channel, ...args }) => {
    const note = { text: body, tags: args.tags ?? undefined, refs: args.refs ?? undefined }
    return Effect.match(
      Effect.try(() => Facet.noteHash(note)),
      {
        onFailure: ({ error }) => ({
          refusal: `Nothing was posted. ${error instanceof Error ? error.message : error}`
        }),
        onSuccess: (hash) => ({ command: { _tag: "Post", ...note, channel, hash, to: args.to || undefined } })
      }
    )
  }
})

export const query: Tool.Any = Facet.tool(facet, {
  description:
    "Finds events. With `text` the best matches come first, with `since_id` the oldest, and otherwise the newest.",
  parameters: Schema.Struct({
    text: maybe(text(1000), "Words to search for."),
    channel: maybe(Name, "Only this channel."),
    types: maybe(Types, "Only these event types."),
    tags: maybe(Tags, "Only events with one of these tags."),
    since_id: maybe(Schema.Number, "Only events with a higher id."),
    unclaimed: maybe(Schema.Boolean, "True for only those that nobody has claimed."),
    pinned: maybe(Schema.Boolean, "True for only those that are pinned."),
    limit: maybe(Schema.Number, "The most events, up to 50. Null for 20."),
    offset: maybe(Schema.Number, "How many characters of each text to skip, to read on in one that was cut.")
  }),
  execute: Effect.fnUntraced(function* (args, link) {
    const limit = Math.min(50, Math.max(1, Math.floor(args.limit ?? 20)))
    const among = args.text?.trim() ? yield* search(link, args.text) : undefined
    if (typeof among === "string") return { refusal: among }
    const found = yield* link.ask<ReadonlyArray<Card> | string>(facet, {
      _tag: "Query",
      query: {
        among,
        channels: args.channel ? [args.channel] : undefined,
        types: args.types ?? undefined,
        tags: args.tags ?? undefined,
        since: args.since_id ?? undefined,
        unclaimed: args.unclaimed ?? undefined,
        pinned: args.pinned ?? undefined,
        limit
      }
    })
    if (typeof found === "string") return { refusal: found }
    const cards = yield* read(link, found.slice(0, limit))
    return {
      result: {
        events: shorten(cards, queryRoom, Math.max(0, Math.floor(args.offset ?? 0))),
        more: found.length > limit
      }
    }
  })
})

export const pin: Tool.Any = verb(
  "Pins an event, which wakes every agent with it. You have only a few slots.",
  Schema.Struct({ event_id: EventId, unpin: maybe(Schema.Boolean, "True to free the slot that it takes.") }),
  ({ event_id: eventId, unpin }) => ({ _tag: "Pin", eventId, unpin: unpin ?? false })
)

export const claim: Tool.Any = verb(
  "Claims the work that an event describes, or tells you who holds it. A claim lapses after a while, unless you claim again.",
  Schema.Struct({
    event_id: EventId,
    join: maybe(Schema.Boolean, "True to work on it beside its holders."),
    release: maybe(Schema.Boolean, "True to give your claim up.")
  }),
  ({ event_id: eventId, join, release }) => ({ _tag: "Claim", eventId, join: join ?? false, release: release ?? false })
)
