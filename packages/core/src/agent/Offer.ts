import type { AnyTool } from "../definition/Bindings.ts"
import { parametersOf } from "../definition/ToolParameters.ts"
import type { ToolSpec } from "../ports/Model.ts"
import { memoize } from "../values/Memoize.ts"
import * as Tokens from "./Tokens.ts"

/** An agent's tools as a model is told of them. */
export interface Offer {
  readonly specs: ReadonlyArray<ToolSpec>
  /** Those of the specs and these instructions together. */
  readonly tokensWith: (instructions: string) => number
}

export const offerOf = memoize((tools: ReadonlyMap<string, AnyTool>): Offer => {
  const specs = Array.from(tools, ([name, tool]) => ({
    name,
    description: tool.description,
    parameters: parametersOf(tool)
  }))
  let last: { readonly instructions: string; readonly tokens: number } | undefined
  return {
    specs,
    tokensWith: (instructions) => {
      if (last?.instructions !== instructions)
        last = { instructions, tokens: Tokens.inText(instructions + JSON.stringify(specs)) }
      return last.tokens
    }
  }
})
