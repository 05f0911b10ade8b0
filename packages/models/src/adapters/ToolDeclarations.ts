// The tools that a request declares, and the format of its answer, which on some providers rule each other out.
import type { JSONSchema7, LanguageModelV3CallOptions, LanguageModelV3FunctionTool } from "@ai-sdk/provider"
import type { Model } from "@effect-swarm/core"
import type { Traits } from "../Dialects.ts"
import { reusingUnchanged } from "../Reuse.ts"
import { wellFormed } from "./History.ts"
import { type Format, formatOf } from "./OutputFormat.ts"
import { parametersOf, partsOf, type Plain } from "./Schemas.ts"
import type { Target } from "./Target.ts"
import { nameFor } from "./ToolNames.ts"

type Tools = Pick<Model.Request, "tools" | "providerTools">

export interface ToolDeclarations extends Pick<LanguageModelV3CallOptions, "tools" | "toolChoice"> {
  readonly format: Format | undefined
}

const loop = { items: { $ref: "#/$defs/loop" } }

/**
 * Gemini's SDK turns a Schema into OpenAPI's form, which has no records, unless it is recursive. So one with a record
 * looks recursive to the SDK, and is written to the request as it is.
 */
const keepingRecords = (schema: Plain): object =>
  partsOf(schema).some(({ additionalProperties }) => additionalProperties)
    ? { ...schema, ...loop, $defs: { ...schema.$defs, loop }, toJSON: () => schema }
    : schema

const inputSchemaOf = ({ parameters }: Model.ToolSpec, traits: Traits) => {
  const schema = parametersOf(parameters, traits)
  return (traits.losesRecords ? keepingRecords(schema) : schema) as JSONSchema7
}

const functionsOf = reusingUnchanged((tools: Tools["tools"], traits: Traits) =>
  tools.map((tool): LanguageModelV3FunctionTool =>
    wellFormed({
      type: "function",
      name: tool.name,
      description: tool.description,
      inputSchema: inputSchemaOf(tool, traits),
      ...(traits.laxTools && { strict: false })
    })
  )
)

const declared = ({ traits }: Target, { providerTools, tools }: Tools) => [
  ...functionsOf(tools, traits),
  ...providerTools.map((tool) => wellFormed({ ...tool, type: "provider" as const, args: { ...tool.args } }))
]

const formatFor = reusingUnchanged((outputSchema: object, traits: Traits) => wellFormed(formatOf(outputSchema, traits)))

/** Some of Claude's hosts refuse a history with calls unless tools are declared. */
const stubsFor = (messages: ReadonlyArray<Model.Message>, traits: Traits): Tools => {
  const called = messages.flatMap((message) => (message.role === "tool" ? message.results : []))
  const names = new Set(called.map(({ name }) => nameFor(name, traits)))
  const tools = [...names].map((name) => ({
    name,
    description: "No longer available.",
    parameters: { type: "object" }
  }))
  return { tools, providerTools: [] }
}

const hasAny = (offer: Tools | undefined): offer is Tools =>
  offer !== undefined && offer.tools.length + offer.providerTools.length > 0

const closedTools = ({ traits }: Target, { messages, withheld }: Model.Request): Tools | undefined => {
  if (traits.closedTools === "omitted") return undefined
  return hasAny(withheld) || traits.closedTools === "declared" ? withheld : stubsFor(messages, traits)
}

export const declarationsOf = (target: Target, request: Model.Request): ToolDeclarations => {
  const { hasRefused, traits } = target
  const { lastTry, outputSchema } = request
  const formatIf = (isPossible: boolean) => {
    const format = isPossible && outputSchema ? formatFor(outputSchema, traits) : undefined
    return format && outputSchema && !hasRefused(outputSchema) ? format : undefined
  }
  const isOpen = hasAny(request)
  const offered = isOpen ? request : closedTools(target, request)
  if (!hasAny(offered)) return { format: formatIf(traits.outputSchema !== "never") }
  const instead = formatIf(
    traits.outputSchema === "withoutTools" && (!isOpen || lastTry === true) && traits.closedTools !== "required"
  )
  if (instead) return { format: instead }
  return {
    tools: declared(target, offered),
    ...(!isOpen && { toolChoice: { type: "none" } }),
    format: formatIf(traits.outputSchema === "always")
  }
}
