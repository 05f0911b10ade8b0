import { Facet, type Tool } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { facet } from "../../rules/Facet.ts"
import { EventId, list, maybe, Name, Tags, verb } from "./Fields.ts"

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
