import { SchemaErrors } from "@effect-swarm/core/internal"
import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import { teamChannels } from "./Shared.ts"

/** `consolidate` gave something that is not a decision, or one that is not allowed. */
export class InvalidDecision extends Schema.TaggedError<InvalidDecision>()("InvalidDecision", {
  message: Schema.String
}) {}

const mostTasks = 200_000

const Group = Schema.Struct({
  agent: Schema.String,
  count: Schema.NonNegativeInt,
  prompt: Schema.Union(Schema.String, Schema.Array(Schema.Object))
})

export const Groups = Schema.Record({ key: Schema.String, value: Group })

const decodeDecision = Schema.decodeUnknownEither(
  Schema.Struct({
    groups: Schema.optional(Schema.NullOr(Schema.Object)),
    stop: Schema.optional(Schema.NullOr(Schema.Boolean))
  })
)

// As entries, because a record's Schema drops the key "__proto__", which would then escape these checks.
const decodeEntries = Schema.decodeUnknownEither(Schema.Array(Schema.Tuple(Schema.String, Group)), { errors: "all" })

/** A decision may be a model's, so nothing in it is taken on trust. */
export const faultOf = (decision: unknown, allowed: ReadonlyArray<string>): InvalidDecision | undefined => {
  const refuse = (why: string) => new InvalidDecision({ message: `The decision was not followed. ${why}` })
  const shape = "It must be { groups }, each with an agent, a count and a prompt, or { stop: true, summary }"
  const decoded = decodeDecision(decision)
  if (Either.isLeft(decoded)) return refuse(`${shape}: ${SchemaErrors.explain(decoded.left)}`)
  const { groups, stop } = decoded.right
  if (stop) return undefined
  if (!groups) return refuse(`${shape}.`)
  const entries = decodeEntries(Object.entries(groups))
  if (Either.isLeft(entries)) return refuse(`${shape}: ${SchemaErrors.explain(entries.left)}`)
  for (const [name, { agent }] of entries.right) {
    if (name.startsWith(teamChannels))
      return refuse(`A group's name is its channel, and "${teamChannels}" begins only a team's.`)
    if (!allowed.includes(agent))
      return refuse(`The agent ${JSON.stringify(agent.slice(0, 100))} is not among \`agents\`: ${allowed.join(", ")}.`)
  }
  const count = entries.right.reduce((sum, [, group]) => sum + group.count, 0)
  return count > mostTasks ? refuse(`It asks for ${count} tasks, and a run may have ${mostTasks}.`) : undefined
}
