import { Agent, Model, Swarm } from "@effect-swarm/core"
import { ScriptedModel } from "@effect-swarm/testing"
import * as Schema from "effect/Schema"

const dispatcher = Agent.make({
  instructions: "Choose how to ship the item. Whatever one person can't carry goes as freight.",
  output: Schema.Struct({ carrier: Schema.Literal("post", "freight") })
})

export const Shipping = Swarm.define({ name: "shipping", replay: "safe", agents: { dispatcher } })

/** For a real model, provide `Models.layer("anthropic:claude-sonnet-4-6")` in its place. */
export const OfflineModel = ScriptedModel.layer(({ messages: [first] }) => {
  const item = first?.role === "user" ? Model.textOf(first.content) : ""
  return { json: { carrier: /piano|sofa/i.test(item) ? "freight" : "post" } }
})
