import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { type ContentPart, Prompt, partsOf, text } from "../domain/Message.ts"
import { InvalidValue, toTaskError } from "../domain/TaskErrors.ts"
import * as Value from "../domain/Value.ts"
import { Abort } from "./Abort.ts"
import type { AnyTool, StandardSchema } from "./Bindings.ts"
import * as Codec from "./Codec.ts"
import { invoke } from "./Handler.ts"

const noParameters = { type: "object", properties: {}, additionalProperties: false }

const isEffectSchema = (schema: Codec.AnySchema | StandardSchema<unknown>): schema is Codec.AnySchema =>
  Schema.isSchema(schema)

/** Throws if the Schema has no JSON Schema. */
export const parametersOf = Codec.memoize(({ parameters }: AnyTool): Record<string, unknown> => {
  if (!parameters) return noParameters
  if (!isEffectSchema(parameters)) {
    const { $schema: _, ...jsonSchema } = parameters["~standard"].jsonSchema.input({ target: "draft-07" })
    return jsonSchema
  }
  const jsonSchema = Codec.jsonSchemaOf(parameters)
  if (jsonSchema["$id"] === "/schemas/%7B%7D") return noParameters
  // A named Schema comes as a reference, and providers want the object itself at the top.
  const { $defs, $ref } = jsonSchema
  const named =
    typeof $ref === "string" && Predicate.isRecord($defs) && $defs[decodeURIComponent($ref.replace("#/$defs/", ""))]
  return Predicate.isRecord(named) ? { ...named, $defs } : jsonSchema
})

const subject = "The arguments object"

export const decodeArguments = ({ parameters }: AnyTool, raw: unknown): Effect.Effect<unknown, InvalidValue> => {
  if (!parameters || isEffectSchema(parameters)) return Codec.attempt(() => Codec.fromEncoded(parameters, raw, subject))
  const validation = Effect.mapError(
    invoke(() => parameters["~standard"].validate(raw), new Abort(0)),
    (thrown) => new InvalidValue({ message: toTaskError(thrown).message })
  )
  return Effect.flatMap(validation, (result) => {
    if (!result.issues) return Effect.succeed(result.value)
    const issues = result.issues.map(({ message, path = [] }) =>
      Codec.showIssue(
        path.map((step) => (typeof step === "object" ? step.key : step)),
        message
      )
    )
    return Effect.fail(
      new InvalidValue({ message: `${subject} does not fit its Schema: ${issues.slice(0, 10).join("; ")}` })
    )
  })
}

/** The arguments as the model wrote them, in their stored form. Some providers send nothing for an empty object. */
export const parseArguments = (json: string): Either.Either<string, InvalidValue> =>
  Either.try({
    try: (): unknown => JSON.parse(json.trim() || "{}"),
    catch: (error) => new InvalidValue({ message: `The arguments are not JSON (${String(error)}).` })
  }).pipe(Either.flatMap((value) => Codec.attempt(() => Value.encode(value, subject).text)))

/** A tool's result that the model gets as it is: text with images and files. */
export class Content {
  readonly parts: Prompt

  constructor(parts: Prompt) {
    this.parts = parts
  }
}

/** Text goes to the model as it is, and any other value as JSON. Throws `InvalidValue`. */
export const partsOfEncoded = (encoded: unknown): ReadonlyArray<ContentPart> => {
  const json = Value.encode(encoded, "result").text
  return [text(typeof encoded === "string" ? encoded : json)]
}

export const partsOfResult = (tool: AnyTool, result: unknown): ReadonlyArray<ContentPart> =>
  result instanceof Content
    ? partsOf(Value.decode(Codec.encode(Prompt, result.parts, "result").text))
    : partsOfEncoded(Codec.toEncoded(tool.result, result, "result"))
