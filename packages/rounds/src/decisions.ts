import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import { explain } from "./shared.ts"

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

const decode = Schema.decodeUnknownEither(
  Schema.Struct({
    groups: Schema.optional(Groups),
    stop: Schema.optional(Schema.Boolean),
    summary: Schema.optional(Schema.Unknown)
  }),
  { errors: "all" }
)

/** A decision may be a model's, so nothing in it is taken on trust. */
export const faultOf = (decision: unknown, allowed: ReadonlyArray<string>): InvalidDecision | undefined => {
  const refuse = (why: string) => new InvalidDecision({ message: `The decision was not followed. ${why}` })
  const decoded = decode(decision)
  if (Either.isLeft(decoded))
    return refuse(`It must be { groups } or { stop: true, summary }: ${explain(decoded.left)}`)
  const { groups, stop } = decoded.right
  if (stop) return undefined
  if (!groups) return refuse("It must be { groups } or { stop: true, summary }.")
  const stranger = Object.values(groups).find(({ agent }) => !allowed.includes(agent))
  if (stranger)
    return refuse(
      `The agent ${JSON.stringify(stranger.agent.slice(0, 100))} is not among \`agents\`: ${allowed.join(", ")}.`
    )
  const count = Object.values(groups).reduce((sum, group) => sum + group.count, 0)
  return count > mostTasks ? refuse(`It asks for ${count} tasks, and a run may have ${mostTasks}.`) : undefined
}
