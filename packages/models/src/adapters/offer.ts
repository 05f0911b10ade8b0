// The tools that a request declares, and the format of its answer, which on some providers rule each other out.
import type { JSONSchema7, LanguageModelV3CallOptions, LanguageModelV3FunctionTool } from "@ai-sdk/provider"
import type { Model } from "@effect-swarm/core"
import { nameOf } from "./callIds.ts"
import { type Format, formatOf } from "./outputFormat.ts"
import { parametersOf } from "./schemas.ts"
import type { Target } from "./target.ts"

type Tools = Pick<Model.Request, "tools" | "providerTools">

export interface Offer extends Pick<LanguageModelV3CallOptions, "tools" | "toolChoice"> {
  readonly format: Format | undefined
}

const declared = ({ traits }: Target, { providerTools, tools }: Tools) => [
  ...tools.map((tool): LanguageModelV3FunctionTool => ({
    type: "function",
    name: tool.name,
    description: tool.description,
    inputSchema: parametersOf(tool.parameters, traits) as JSONSchema7,
    ...(traits.laxTools && { strict: false })
  })),
  ...providerTools.map((tool) => ({ ...tool, type: "provider" as const, args: { ...tool.args } }))
]

/** Some of Claude's hosts refuse a history with calls unless tools are declared. */
const stubsFor = (messages: ReadonlyArray<Model.Message>): Tools => {
  const called = messages.flatMap((message) => (message.role === "tool" ? message.results : []))
  const names = new Set(called.map(({ name }) => nameOf(name)))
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
  return hasAny(withheld) || traits.closedTools === "declared" ? withheld : stubsFor(messages)
}

export const offerOf = (target: Target, request: Model.Request): Offer => {
  const { hasRefused, traits } = target
  const { lastTry, outputSchema } = request
  const formatIf = (isPossible: boolean) => {
    const format = isPossible && outputSchema ? formatOf(outputSchema, traits) : undefined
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
