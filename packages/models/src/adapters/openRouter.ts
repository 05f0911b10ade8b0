import type { LanguageModelV3StreamPart } from "@ai-sdk/provider"
import * as Schema from "effect/Schema"
import { dig } from "../faults.ts"

const orNothing = <A>(schema: Schema.Schema<A>) => Schema.optional(Schema.NullOr(schema))

const areCallDeltas = Schema.is(
  Schema.Array(
    Schema.Struct({
      index: Schema.Number,
      id: orNothing(Schema.String),
      function: orNothing(Schema.Struct({ arguments: orNothing(Schema.String) }))
    })
  )
)

/**
 * Mends one stream of OpenRouter's SDK, from its raw chunks. That SDK turns malformed arguments into `{}`, on which a
 * tool with optional parameters would run, and it calls a stream with a call in it finished even if it was cut short.
 */
export const mender = (): ((part: LanguageModelV3StreamPart) => LanguageModelV3StreamPart) => {
  const calls = new Map<number, { id: unknown; input: string }>()
  return (part) => {
    const deltas = dig(part, "rawValue", "choices", "0", "delta", "tool_calls")
    for (const delta of areCallDeltas(deltas) ? deltas : []) {
      const { id = delta.id, input = "" } = calls.get(delta.index) ?? {}
      calls.set(delta.index, { id, input: input + (delta.function?.arguments ?? "") })
    }
    if (part.type === "tool-call" && part.input === "{}") {
      return { ...part, input: [...calls.values()].find(({ id }) => id === part.toolCallId)?.input ?? part.input }
    }
    return part.type === "finish" && part.finishReason.raw === undefined
      ? { ...part, finishReason: { unified: "other", raw: undefined } }
      : part
  }
}
