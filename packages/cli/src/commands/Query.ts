import { Colony } from "@effect-swarm/colony"
import * as Args from "@effect/cli/Args"
import * as Command from "@effect/cli/Command"
import * as Effect from "effect/Effect"
import * as Struct from "effect/Struct"
import * as Flags from "../flags/Flags.ts"
import * as RunId from "../flags/RunId.ts"
import { firstOf, withRuns } from "../stores/StoredRuns.ts"
import { refuse } from "../terminal/CommandError.ts"
import * as Format from "../terminal/Format.ts"
import * as Screen from "../terminal/Screen.ts"

const flags = {
  ...RunId.flags,
  words: Args.repeated(Flags.word("text", "Words to search for. The best matches come first.")),
  channel: Flags.text("channel", "CHANNEL", "Only this channel, with all that were merged with it."),
  author: Flags.text("author", "NAME", "Only events by this author."),
  to: Flags.text("to", "AGENT", "Only events addressed to this agent."),
  kind: Flags.text("kind", "KIND", "Only the application's notes of this kind."),
  types: Flags.texts("type", "TYPE", `Only events of these types: ${Colony.eventTypes.join(", ")}.`),
  tags: Flags.texts("tag", "TAG", "Only events with one of these tags."),
  pinned: Flags.toggle("pinned", "Only events that are pinned."),
  unclaimed: Flags.toggle("unclaimed", "Only events that nobody has claimed."),
  afterSequence: Flags.count("after", "Only events after this id. Without TEXT, the oldest then come first.", 0),
  limit: Flags.count("limit", "The most events to print. Defaults to 20.")
}

const typeNamed = (name: string) =>
  Effect.orElseFail(Effect.fromNullable(Colony.eventTypes.find((type) => type === name)), () =>
    refuse(`--type takes one of ${Colony.eventTypes.join(", ")}, not "${name}".`)
  )

/** Names are quoted and the text is indented, so that nothing a model wrote can pass for another field or event. */
const linesOf = ({ claimedBy, data, duplicateOf, id, text, timestamp, type, ...entry }: Colony.LogEntry) => {
  const { author, channel, kind, pinned, refs, tags, to } = entry
  const fields = Object.entries({ author, channel, to, kind, tags, refs, duplicateOf, claimedBy, pinned })
    .filter(([, value]) => (Array.isArray(value) ? value.length > 0 : value))
    .map(([name, value]) => `${name}=${Screen.toJson(value)}`)
  const content = [text, data === undefined ? "" : `data=${Screen.toJson(data)}`].filter(Boolean)
  return [
    Screen.oneLine([`#${id}`, Format.time(timestamp), type, ...fields].join("  ")),
    ...content.flatMap((each) => each.split(/\r?\n/)).map((line) => line && `  ${line}`)
  ]
}

export const command = Command.make("query", flags, ({ limit = 20, ...input }) =>
  Effect.gen(function* () {
    const { key, words } = yield* RunId.withWords(input)
    const query = {
      ...Struct.pick(input, "channel", "author", "to", "kind", "tags", "pinned", "unclaimed", "afterSequence"),
      text: words.join(" "),
      types: yield* Effect.forEach(input.types, typeNamed)
    }
    const { hasMore, items } = yield* withRuns(input, (runs) =>
      firstOf(limit, (paging) => Colony.query(runs, key, { ...query, ...paging }))
    )
    yield* Screen.report(input.json, items, items.length > 0 ? items.flatMap(linesOf) : ["No events match."])
    if (hasMore) yield* Screen.note("There are more. Raise --limit to see them.")
  })
)
