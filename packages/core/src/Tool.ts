import { type Content, ContentId } from "./agent/ToolResult.ts"
import type { AnyTool, ToolOptions } from "./definition/Bindings.ts"
import { made } from "./definition/Closures.ts"
import type { ToolContext } from "./definition/Contexts.ts"
import type { Handler, Keep, Kept, Made, Marks } from "./definition/Handlers.ts"
import type { Just } from "./definition/Infer.ts"
import type { Prompt } from "./domain/Message.ts"
import type { AnySchema, ModelSchema, Read, Written } from "./values/SchemaTypes.ts"

export type { AnyTool as Any, Tool } from "./definition/Bindings.ts"
export type { Content, ToolContext as Context }

/** A tool, with the types of its Schemas and handlers. */
export interface Typed<Parameters, Result, Execute, Rule, Context> extends ToolOptions, Made<"tool", Context, unknown> {
  readonly parameters?: Parameters | undefined
  readonly result?: Result | undefined
  readonly execute?: Execute | undefined
  readonly needsApproval?: boolean | Rule | undefined
}

type Hook<Parameters, Context, ToolsContext, Out, F, Again> =
  | (Handler<Read<Parameters, {}>, ToolContext<Context, ToolsContext>, Out, Again> &
      Keep<F, Context, never, ToolsContext>)
  | undefined

/** Gives a tool its types, and notes when it was made. A plain object works too, but a nested agent can't compare it. */
export const make = <
  Parameters extends ModelSchema | undefined = undefined,
  Result extends AnySchema | undefined = undefined,
  Execute = unknown,
  Rule = unknown,
  Context = unknown,
  ToolsContext = unknown,
  Again = unknown
>(
  tool: ToolOptions &
    Marks<Again, "execute"> & {
      /** Must describe an object. Without it the tool takes no arguments. */
      readonly parameters?: Parameters | undefined
      /** Checks what `execute` returns, and a result that a client or a person gives. */
      readonly result?: Result | undefined
      /** Without it the client runs the tool, and the task waits for `clientToolResults`. */
      readonly execute?: Hook<Parameters, Context, ToolsContext, Written<Result, any> | Content, Execute, Again>
      readonly needsApproval?: boolean | Hook<Parameters, Context, ToolsContext, boolean, Rule, Again>
    }
): Typed<Just<Parameters>, Just<Result>, Kept<Execute>, Kept<Rule>, Context> => made(tool, [tool as AnyTool]) as never

/** A result with images or files, for `execute` to return. */
export const content = (parts: Prompt): Content => ({ [ContentId]: true, parts })
