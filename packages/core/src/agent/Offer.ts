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

const specsOf = (tools: ReadonlyMap<string, AnyTool>) =>
  Array.from(tools, ([name, tool]) => ({ name, description: tool.description, parameters: parametersOf(tool) }))

const fields = ["name", "description", "parameters"] as const

export const offerOf = memoize((tools: ReadonlyMap<string, AnyTool>): Offer => {
  const own = specsOf(tools)
  let given = specsOf(tools)
  let last: { readonly instructions: string; readonly tokens: number } | undefined
  return {
    // A model in plain JavaScript may have changed the list in place, for one request.
    get specs() {
      const isIntact =
        given.length === own.length &&
        own.every((spec, at) => fields.every((field) => given[at]?.[field] === spec[field]))
      return isIntact ? given : (given = specsOf(tools))
    },
    tokensWith: (instructions) => {
      if (last?.instructions !== instructions)
        last = { instructions, tokens: Tokens.inText(instructions + JSON.stringify(own)) }
      return last.tokens
    }
  }
})
