import { type Content, ContentId } from "./agent/ToolResult.ts"
import type { Tool } from "./definition/Bindings.ts"
import { made } from "./definition/Closures.ts"
import type { Prompt } from "./domain/Message.ts"

export type { StandardSchema, Tool, ToolContext as Context } from "./definition/Bindings.ts"
export type { Content }

export type Any = Tool<any, any, any, any, any>

/** Gives a tool its types, and notes when it was made. A plain object works too, but a nested agent can't compare it. */
export const make = <Args = {}, Result = unknown, R = never, Context = unknown, ToolsContext = unknown>(
  tool: Tool<Args, Result, R, Context, ToolsContext>
): NoInfer<Tool<Args, Result, R, Context, ToolsContext>> => made(tool, [tool])

/** A result with images or files, for `execute` to return. */
export const content = (parts: Prompt): Content => ({ [ContentId]: true, parts })
