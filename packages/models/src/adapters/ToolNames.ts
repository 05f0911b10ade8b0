import type { Model } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import type { Traits } from "../Dialects.ts"
import type { Reply } from "./Target.ts"

/** A name that the provider takes. A model can call a tool by any, and its provider then refuses that in the history. */
export const nameFor = (name: string, { nameStart }: Traits): string => {
  const plain = name.replace(/[^\w-]/g, "_") || "unnamed"
  return (nameStart?.test(plain) === false ? `_${plain}` : plain).slice(0, 64)
}

/** Declares each tool under a name that the provider takes, and gives the reply's calls the tool's own again. */
export const underToolNames = <E>(
  request: Model.Request,
  traits: Traits,
  send: (request: Model.Request) => Effect.Effect<Reply, E>
): Effect.Effect<Reply, E> => {
  const { tools, withheld } = request
  const fits = ({ name }: Model.ToolSpec) => nameFor(name, traits) === name
  if (traits.nameStart === undefined || (tools.every(fits) && !withheld)) return send(request)
  const ownNames = new Map<string, string>()
  const renamed = (specs: Model.Request["tools"]) =>
    specs.map((tool) => {
      const name = nameFor(tool.name, traits)
      ownNames.set(name, tool.name)
      return { ...tool, name }
    })
  const declared = { tools: renamed(tools), withheld: withheld && { ...withheld, tools: renamed(withheld.tools) } }
  return Effect.map(send({ ...request, ...declared }), (reply) => ({
    ...reply,
    content: reply.content.map((part) =>
      part.type === "tool-call" ? { ...part, name: ownNames.get(part.name) ?? part.name } : part
    )
  }))
}
