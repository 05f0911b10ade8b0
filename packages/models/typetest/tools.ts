import { Agent, type Model, Swarm, type SwarmStore } from "@effect-swarm/core"
import { type McpTools, Toolkits } from "@effect-swarm/models"
import * as Tool from "@effect/ai/Tool"
import * as Toolkit from "@effect/ai/Toolkit"
import type * as Layer from "effect/Layer"
import * as Random from "effect/Random"
import * as Schema from "effect/Schema"
import type { Equals } from "effect/Types"

declare const mcp: McpTools.Tools
const kit = Toolkits.fromEffectAi(
  Toolkit.make(Tool.make("roll", { parameters: { on: Schema.Date }, dependencies: [Random.Random] }))
)

const remote = Agent.make({ tools: mcp })
const mixed = Agent.make({ tools: { ...mcp, ...kit } })

const WithMcp = Swarm.define({ name: "mcp", agents: { worker: remote } })
const WithBoth = Swarm.define({ name: "both", agents: { worker: mixed } })

type Extra<L extends Layer.Layer.Any> = Exclude<Layer.Layer.Context<L>, Model.Model | SwarmStore.SwarmStore>

export const mcpToolsRequireNothing: Equals<Extra<typeof WithMcp.layer>, never> = true

export const aToolkitRequiresItsHandlersAndDependencies: Equals<
  Extra<typeof WithBoth.layer>,
  Tool.Handler<"roll"> | Random.Random
> = true

export const argumentsAreDecoded: Equals<Parameters<NonNullable<typeof kit.roll.execute>>[0], { readonly on: Date }> =
  true
