import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { AnyTool } from "../definition/Bindings.ts"
import { noParameters, parametersOf } from "../definition/ToolParameters.ts"
import { InvalidValue } from "../domain/TaskErrors.ts"
import { Abort } from "../runtime/Abort.ts"
import { invoke } from "../runtime/Handler.ts"
import * as Codec from "../values/Codec.ts"
import * as Json from "../values/Json.ts"
import { withoutNulls } from "../values/JsonSchema.ts"
import { showIssue } from "../values/SchemaErrors.ts"
import { showIssues } from "../values/Standard.ts"
import { toTaskError } from "../values/Thrown.ts"
import { outside } from "../values/UnknownFields.ts"
import * as Value from "../values/Value.ts"

const subject = "The arguments object"

const misfit = (issues: ReadonlyArray<string>) =>
  Either.left(new InvalidValue({ message: `${subject} does not fit its Schema: ${issues.slice(0, 10).join("; ")}` }))

/** A Standard Schema's output, unless it lost something of a value that was valid. */
const whole = (tool: AnyTool, raw: unknown, args: unknown): Either.Either<unknown, InvalidValue> => {
  const lost = outside(parametersOf(tool), raw, args)
  return lost.length > 0
    ? misfit(lost.map((path) => showIssue(path, "would be dropped, as an earlier member of its union lacks it")))
    : Codec.attempt(() => Codec.keepDigits(raw, args, subject))
}

/** A field that the tool doesn't know is a fault, since the caller believes that it counts. */
export const decodeArguments = (tool: AnyTool, raw: unknown): Effect.Effect<unknown, InvalidValue> => {
  const { parameters } = tool
  // A Schema with no fields takes any, so it is checked by what the model was shown.
  const isExact = parameters && Codec.isEffectSchema(parameters) && parametersOf(tool) !== noParameters
  const unknown = isExact ? [] : outside(parametersOf(tool), raw)
  if (unknown.length > 0) return misfit(unknown.map((path) => showIssue(path, "is unexpected")))
  if (!parameters || Codec.isEffectSchema(parameters))
    return Codec.attempt(() => Codec.fromWritten(parameters, raw, subject, true))
  const validation = Effect.mapError(
    invoke(() => parameters["~standard"].validate(raw), new Abort(0)),
    (thrown) => new InvalidValue({ message: toTaskError(thrown).message })
  )
  return Effect.flatMap(validation, (result) =>
    result.issues ? misfit([showIssues(result.issues)]) : whole(tool, raw, result.value)
  )
}

const textOfArguments = ({ parameters }: AnyTool, args: unknown) =>
  Codec.attempt(
    () => Codec.encode(parameters && Codec.isEffectSchema(parameters) ? parameters : undefined, args, subject).text
  )

/** For a Standard Schema whose output is no input. */
const asInput = ({ parameters }: AnyTool, body: string) =>
  Codec.attempt(() =>
    Codec.isEffectSchema(parameters) ? body : Codec.encode(parameters, Value.decode(body), subject).text
  )

/** The arguments as they will run, with the Schema's defaults and corrections. If no such form would be read back the same, it is `body`. */
export const normalised = (tool: AnyTool, body: string, args: unknown): Effect.Effect<string> =>
  Effect.gen(function* () {
    const full = yield* textOfArguments(tool, args)
    if (Value.same(full, body)) return body
    const again = yield* textOfArguments(tool, yield* decodeArguments(tool, Value.decode(full)))
    return Value.same(full, again) ? full : yield* asInput(tool, body)
  }).pipe(
    Effect.orElse(() => asInput(tool, body)),
    Effect.orElseSucceed(() => body)
  )

/** The arguments as the model wrote them, in their stored form. Some providers send nothing for an empty object. */
export const parseArguments = (tool: AnyTool, json: string): Either.Either<string, InvalidValue> =>
  Json.read(json.trim() || "{}", "The arguments are not JSON").pipe(
    Either.mapLeft((message) => new InvalidValue({ message })),
    Either.flatMap((value) =>
      Codec.attempt(() => {
        const { text } = Value.encode(value, subject)
        return json.includes("null") ? Value.encode(withoutNulls(parametersOf(tool), value), subject).text : text
      })
    )
  )
