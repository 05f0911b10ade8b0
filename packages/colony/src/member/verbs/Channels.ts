import type { Tool } from "@effect-swarm/core"
import * as Schema from "effect/Schema"
import { filled, maybe, Name, Tags, verb } from "./Fields.ts"

export const list_channels: Tool.Any = verb(
  "Lists the channels, each with its purpose, its tags and how much has been posted there.",
  undefined,
  () => ({ _tag: "ListChannels" })
)

export const create_channel: Tool.Any = verb(
  "Creates a channel. If similar ones exist, it creates nothing and shows them to you instead.",
  Schema.Struct({
    name: filled(100, 'Short, such as "findings".'),
    purpose: filled(500, "What belongs there, in a sentence."),
    tags: maybe(Tags, "Words to find it by."),
    force: maybe(Schema.Boolean, "True to create it although similar ones exist.")
  }),
  ({ force, name, purpose, tags }) => ({
    _tag: "CreateChannel",
    name,
    purpose,
    tags: tags ?? [],
    force: force ?? false
  })
)

export const merge_channels: Tool.Any = verb(
  "Makes `from` another name for `to`. Its posts and its subscribers go with it, and this cannot be undone.",
  Schema.Struct({ from: Name, to: Name }),
  ({ from, to }) => ({ _tag: "MergeChannels", from, to })
)
