import { InvalidInput, Tool } from "@effect-swarm/core"
import type * as AiTool from "@effect/ai/Tool"
import * as Context from "effect/Context"
import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import * as Schema from "effect/Schema"
import * as SchemaAST from "effect/SchemaAST"

/** A toolkit's tools by name. Each requires its handler and its dependencies. */
export type Tools<T extends Record<string, AiTool.Any>> = {
  readonly [Name in keyof T]: Tool.Tool<
    AiTool.Parameters<T[Name]>,
    AiTool.Success<T[Name]>,
    AiTool.Handler<T[Name]["name"]> | AiTool.Requirements<T[Name]>
  >
}

class ToolFailure extends Data.TaggedError("ToolFailure")<{ readonly message: string; readonly cause: unknown }> {}

// Annotations and handlers are found by key, because @effect/ai is an optional peer and can't be imported here.
const isMarked = (tool: AiTool.Any, mark: "Idempotent" | "Readonly") =>
  Option.contains(Context.getOption(tool.annotations, Context.GenericTag<boolean>(`@effect/ai/Tool/${mark}`)), true)

/** `Toolkit.handle` is passed over: it would decode the arguments again, and put them in a span. */
const run = (tool: AiTool.Any, args: unknown) =>
  Effect.flatMap(Context.GenericTag<AiTool.Handler<string>>(tool.id), ({ context, handler }) =>
    Effect.mapInputContext(handler(args), (own: Context.Context<never>) => Context.merge(context, own))
  )

/** The failure stays as the cause, from which the engine tells whether a connection broke during the call. */
const returned = (tool: AiTool.Any, cause: unknown) =>
  Schema.encodeUnknown(Schema.make(tool.failureSchema.ast))(cause).pipe(
    Effect.mapError(() => cause),
    Effect.flatMap((encoded) =>
      Effect.fail(new ToolFailure({ message: typeof encoded === "string" ? encoded : JSON.stringify(encoded), cause }))
    )
  )

const isCertain = (failure: unknown) => !Predicate.isTagged(failure, "UncertainToolCall")

const adapt = (tool: AiTool.Any): Tool.Any => {
  if ("providerName" in tool) {
    throw new InvalidInput({
      message: `${tool.name} is defined by a provider. Take it out of the toolkit, and use the agent's providerTools.`
    })
  }
  const { ast } = tool.parametersSchema
  return Tool.make({
    description: tool.description ?? Option.getOrElse(SchemaAST.getDescriptionAnnotation(ast), () => tool.name),
    parameters: Schema.make<any, any>(ast),
    result: Schema.make<any, any>(tool.successSchema.ast),
    idempotent: isMarked(tool, "Idempotent") || isMarked(tool, "Readonly"),
    execute: (args) =>
      tool.failureMode === "return"
        ? Effect.catchIf(run(tool, args), isCertain, (error) => returned(tool, error))
        : run(tool, args)
  })
}

/**
 * The tools of an @effect/ai `Toolkit`. A definition that uses them requires the toolkit's handlers, which
 * `toolkit.toLayer` provides. Throws `InvalidInput` for a tool that a provider defines.
 */
export const fromEffectAi = <T extends Record<string, AiTool.Any>>(toolkit: { readonly tools: T }): Tools<T> => {
  if (!Predicate.isRecord(toolkit?.tools)) {
    throw new InvalidInput({ message: "Toolkits.fromEffectAi takes what Toolkit.make gives, not a tool or a layer." })
  }
  return Record.map<string, AiTool.Any, Tool.Any>(toolkit.tools, adapt) as Tools<T>
}
