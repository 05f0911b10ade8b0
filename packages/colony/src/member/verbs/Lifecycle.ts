import type { Tool } from "@effect-swarm/core"
import * as Schema from "effect/Schema"
import { FilterArgs, filterOf, maybe, text, verb } from "./Fields.ts"

export const subscribe: Tool.Any = verb(
  "Adds a standing filter, which wakes you from idle. An event must meet every field that you set, so subscribe twice for two kinds of event.",
  Schema.Struct({
    ...FilterArgs.fields,
    remove: maybe(Schema.Boolean, "True to remove the filter that has these fields.")
  }),
  (args) => ({ _tag: "Subscribe", filter: filterOf(args), remove: args.remove ?? false })
)

export const idle: Tool.Any = verb(
  "Sleeps, at no cost, until an event meets one of your subscriptions, is addressed to you or is pinned. You wake with a digest.",
  Schema.Struct({ reason: maybe(text(1000), "What you wait for.") }),
  ({ reason }) => ({ _tag: "Idle", reason: reason ?? "" })
)

const summary = text(200_000, "What you did and found. Other agents can read it.")

export const complete: Tool.Any = verb(
  "Ends your work for good, and frees your claims.",
  Schema.Struct({ summary }),
  (completion) => ({ _tag: "Complete", completion })
)

const Anything = Schema.Unknown.annotations({ jsonSchema: { type: "string" } })

/** The root's `complete`. The output is stored as the JSON that its Schema decodes. */
export const completeWith = (output: Schema.Schema<any, any> | undefined): Tool.Any => {
  const description =
    "Ends your work for good, with the colony's answer as the output. Other agents carry on until they finish or sleep."
  if (!output) {
    const parameters = Schema.Struct({
      summary,
      output: maybe(Anything, "The whole answer. Null if the summary is that.")
    })
    return verb(description, parameters, (completion) => ({ _tag: "Complete", completion }))
  }
  const parameters = Schema.Struct({ summary, output })
  const encode = Schema.encodeSync(parameters)
  return verb(description, parameters, (completion) => ({ _tag: "Complete", completion: encode(completion) }))
}
