import { Facet, type Tool } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { Command } from "../../rules/Commands.ts"
import { facet } from "../../rules/Facet.ts"
import { type Filter, ItemTypes } from "../../rules/Schemas.ts"

export const maybe = <A, I>(schema: Schema.Schema<A, I>, description: string) =>
  Schema.optional(Schema.NullOr(schema)).annotations({ description })

/** The limit is checked, and kept out of the JSON Schema, as strict providers refuse it there. */
export const text = (most: number, description?: string) =>
  Schema.String.pipe(
    Schema.filter(
      (value) => value.length <= most || `has ${value.length} characters, and the limit is ${most}. Shorten it`,
      { jsonSchema: {}, ...(description && { description }) }
    )
  )

export const filled = (most: number, description: string) =>
  text(most).pipe(
    Schema.filter((value) => value.trim() !== "" || "is empty. Fill it in", { jsonSchema: {}, description })
  )

export const list = <A, I>(item: Schema.Schema<A, I>, most = 20) =>
  Schema.Array(item).pipe(
    Schema.filter((items) => items.length <= most || `has ${items.length} entries, and the limit is ${most}`, {
      jsonSchema: {}
    })
  )

export const Name = text(100)

export const Tags = list(Name)

export const EventId = Schema.Number.annotations({ description: "The id of an event, from a digest or from query." })

export const FilterArgs = Schema.Struct({
  channels: maybe(Tags, "Any of these channels."),
  types: maybe(
    ItemTypes,
    "Any of these event types. spawned, idle, done, claimed, released and unpinned match only if named here."
  ),
  tags: maybe(Tags, "Any of these tags."),
  text_includes: maybe(text(200), "Text that the event must contain, in any case.")
})

export const filterOf = ({ channels, tags, text_includes: includes, types }: typeof FilterArgs.Type): Filter => ({
  channels: channels ?? undefined,
  types: types ?? undefined,
  tags: tags ?? undefined,
  text: includes ?? undefined
})

/** A verb that is one command. */
export const verb = <Args>(
  description: string,
  parameters: Schema.Schema<Args, any> | undefined,
  commandOf: (args: Args) => Command
): Tool.Any =>
  Facet.tool(facet, { description, parameters, execute: (args) => Effect.succeed({ command: commandOf(args) }) })
