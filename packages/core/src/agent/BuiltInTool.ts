import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import type { AnyTool } from "../definition/Bindings.ts"
import type { CallAddress, Move } from "../domain/Command.ts"
import { Limits } from "../domain/Limits.ts"
import type { ToolCallPart } from "../domain/Message.ts"
import { refusalOf } from "../runtime/Execution.ts"
import * as Codec from "../values/Codec.ts"
import type { ModelSchema, StandardSchema } from "../values/SchemaTypes.ts"
import type { Thread } from "./Thread.ts"

/** A tool of the engine's own, or of a facet. It has no effect outside the journal, so it needs no `tool.started`. */
export interface BuiltIn extends AnyTool {
  readonly perform: (args: any, thread: Thread, call: ToolCallPart) => Effect.Effect<void, unknown>
  /** Whether it waits for the step's earlier calls of this kind. */
  readonly inOrder?: boolean
}

export const isBuiltIn = (tool: AnyTool): tool is BuiltIn => "perform" in tool

const takesNull = (property: unknown) =>
  Predicate.hasProperty(property, "anyOf") && JSON.stringify(property.anyOf).includes('{"type":"null"}')

/** Strict providers want every field required, so the optional ones take null. A call that leaves them out works too. */
const strict = (_key: string, node: unknown) => {
  if (!Predicate.isRecord(node) || !Predicate.isRecord(node["properties"]) || !Array.isArray(node["required"]))
    return node
  const { properties, required } = node
  return {
    ...node,
    required: Object.keys(properties).filter((name) => required.includes(name) || takesNull(properties[name]))
  }
}

const standardOf = (schema: ModelSchema): StandardSchema<any> =>
  Codec.isEffectSchema(schema) ? Schema.standardSchemaV1(schema) : schema

export const builtIn = <Args>(
  description: string,
  schema: ModelSchema<Args> | undefined,
  perform: (args: Args, thread: Thread, call: ToolCallPart) => Effect.Effect<void, unknown>
): BuiltIn => ({
  description,
  parameters: schema && {
    "~standard": {
      validate: standardOf(schema)["~standard"].validate,
      jsonSchema: { input: () => JSON.parse(JSON.stringify(Codec.jsonSchemaOf(schema), strict)) }
    }
  },
  maxResultLength: Limits.valueBytes,
  perform
})

/** Sends the move that a call stands for, and takes in the receipt if that was stored with its effect. */
export const act = (thread: Thread, call: ToolCallPart, move: (call: CallAddress) => Move) => {
  const address = { thread: thread.id, toolCallId: call.id, tool: call.name, preface: thread.prefaces.get(call.id) }
  return Effect.flatMap(thread.execution.port.ask(move(address)), (reply): Effect.Effect<void, unknown> => {
    if (reply._tag === "Performed") return Effect.succeed(thread.addResult(call, reply.isError, reply.content))
    return reply._tag === "Accepted" ? Effect.void : refusalOf(reply)
  })
}

/** Asks whether the policy still allows a call that only reads. */
export const mayRead = (thread: Thread, call: ToolCallPart): Effect.Effect<void, unknown> =>
  act(thread, call, (address) => ({ _tag: "Board", call: address }))
