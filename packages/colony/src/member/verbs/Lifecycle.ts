import { InvalidInput, type ModelSchema, type StandardSchema, type Tool } from "@effect-swarm/core"
import { Codec } from "@effect-swarm/core/internal"
import * as Either from "effect/Either"
import * as ParseResult from "effect/ParseResult"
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

/** Its references start from the tool's parameters, of which it is a field. */
const jsonSchemaOf = (output: StandardSchema<any>): object =>
  Either.getOrThrowWith(
    Codec.attempt(() =>
      JSON.parse(JSON.stringify(Codec.jsonSchemaOf(output)), (name, value) =>
        name === "$ref" && typeof value === "string" ? value.replace(/^#/, "#/properties/output") : value
      )
    ),
    ({ message }) =>
      new InvalidInput({ message: `The root's output cannot be put to a model as JSON Schema: ${message}` })
  )

/** A Standard Schema as one that decodes to the form to store. */
const storedBy = (output: StandardSchema<any>) =>
  Schema.transformOrFail(Schema.Unknown.annotations({ jsonSchema: jsonSchemaOf(output) }), Schema.Unknown, {
    decode: (written, _, ast) =>
      Either.mapLeft(
        Codec.attempt(() => Codec.toEncoded(output, Codec.fromWritten(output, written, "It", true), "It")),
        ({ message }) => new ParseResult.Type(ast, written, message)
      ),
    encode: ParseResult.succeed
  })

/** The root's `complete`. The output is stored as the JSON that its Schema decodes. */
export const completeWith = (output: ModelSchema | undefined): Tool.Any => {
  const description =
    "Ends your work for good, with the colony's answer as the output. Other agents carry on until they finish or sleep."
  if (!output) {
    const parameters = Schema.Struct({
      summary,
      output: maybe(Anything, "The whole answer. Null if the summary is that.")
    })
    return verb(description, parameters, (completion) => ({ _tag: "Complete", completion }))
  }
  const parameters = Schema.Struct({ summary, output: Codec.isEffectSchema(output) ? output : storedBy(output) })
  const encode = Schema.encodeSync(parameters)
  return verb(description, parameters, (completion) => ({ _tag: "Complete", completion: encode(completion) }))
}
