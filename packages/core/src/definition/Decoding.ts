// A snapshot's stored values, as a definition's Schemas read them.
import * as Either from "effect/Either"
import type { TaskEntry } from "../domain/Snapshot.ts"
import * as Codec from "../values/Codec.ts"
import type { AnySchema } from "../values/SchemaTypes.ts"
import type { AnyBinding } from "./Bindings.ts"
import type { Options } from "./Options.ts"

const orStored = (schema: AnySchema | undefined, stored: unknown) =>
  schema
    ? Either.getOrElse(
        Codec.attempt(() => Codec.fromEncoded(schema, stored, "The value")),
        () => stored
      )
    : stored

export const decodedContext = (options: Options | undefined, stored: unknown): unknown =>
  orStored(options?.context, stored)

const withInput = ({ input: schema }: AnyBinding, entry: TaskEntry): TaskEntry => {
  const input = schema && orStored(schema, entry.task.input)
  return input === undefined ? entry : { ...entry, task: { ...entry.task, input } }
}

/** An output that no longer fits its Schema shows as an error, rather than as a value of the wrong type. */
export const decodedEntry = (binding: AnyBinding | undefined, stored: TaskEntry): TaskEntry => {
  const entry = binding ? withInput(binding, stored) : stored
  if (!entry.result || !binding?.output) return entry
  const { result, ...rest } = entry
  return Either.match(
    Codec.attempt(() => Codec.fromEncoded(binding.output, result.output, "The stored output")),
    {
      onLeft: ({ _tag, message }) => ({ ...rest, error: { _tag, message } }),
      onRight: (output) => ({ ...entry, result: { ...result, output } })
    }
  )
}
