import type { Model } from "@effect-swarm/core"
import { ScriptedModel } from "@effect-swarm/testing"
import * as Schema from "effect/Schema"

const Board = Schema.Struct({
  notes: Schema.Array(
    Schema.Struct({
      id: Schema.Number,
      tags: Schema.optional(Schema.Array(Schema.String)),
      refs: Schema.optional(Schema.Array(Schema.Number)),
      data: Schema.optional(Schema.Struct({ favours: Schema.optional(Schema.String) }))
    })
  )
})

const Claims = Schema.Struct({ free: Schema.Array(Schema.String) })

/** Each turn opens with a `<board>` block and a `<claims>` block, which hold one line of JSON each. */
const blocks = <A, I>(label: string, schema: Schema.Schema<A, I>, messages: ReadonlyArray<Model.Message>) =>
  messages
    .flatMap((message) => (message.role === "user" ? message.content : []))
    .flatMap((part) => (part.type === "text" && part.text.match(`<${label}>\n(.*)\n`)?.[1]) || [])
    .map((json) => Schema.decodeUnknownSync(Schema.parseJson(schema))(json))

const debater = ({ messages }: Model.Request): ScriptedModel.Step => {
  const last = messages.at(-1)
  if (last?.role === "tool" && last.results[0]?.name === "blackboard_post") return "My vote is on the board."

  // It tries the angles that were free as it began, in order, until it gets one.
  const tries = messages
    .flatMap((message) => (message.role === "tool" ? message.results : []))
    .filter(({ name }) => name === "claim_take")
  const angle = blocks("claims", Claims, messages)[0]?.free[tries.filter(({ isError }) => isError).length]
  if (angle === undefined) return "No angle is left for me."
  if (tries.every(({ isError }) => isError)) return { toolCalls: [{ name: "claim_take", arguments: { key: angle } }] }

  const boards = blocks("board", Board, messages)
  const notes = boards.flatMap((board) => board.notes)
  const cited = boards.length > 1 ? notes.flatMap(({ refs = [] }) => refs) : []
  const own = notes.filter(({ tags }) => tags?.includes(angle))
  const weighed = [...new Set([...own, ...notes.filter(({ id }) => cited.includes(id))])]
  const backing = (side: string | undefined) => weighed.filter(({ data }) => data?.favours === side).length
  // Its own angle comes first, so a tie doesn't move it.
  const [vote] = weighed.map(({ data }) => data?.favours).toSorted((a, b) => backing(b) - backing(a))
  const post = {
    kind: "result",
    text: `${weighed.length > own.length ? "With what the others cite" : `On ${angle}`}, I count ${backing(vote)} for and ${weighed.length - backing(vote)} against.`,
    data: JSON.stringify({ vote }),
    refs: weighed.map(({ id }) => id)
  }
  return { toolCalls: [{ name: "blackboard_post", arguments: post }] }
}

/** A stand-in that understands no argument. It knows only what it is sent, and counts the evidence for each side. */
export const offline = ScriptedModel.make(debater, { id: "offline" })
