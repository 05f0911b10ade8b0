import type { Model } from "@effect-swarm/core"
import { ScriptedModel } from "@effect-swarm/testing"
import * as Schema from "effect/Schema"

const Log = Schema.parseJson(Schema.Array(Schema.String))

const Brief = Schema.parseJson(
  Schema.Struct({
    services: Schema.Array(Schema.String),
    notes: Schema.Array(Schema.Struct({ service: Schema.String, text: Schema.String }))
  })
)

const textOf = ({ content }: Model.UserMessage | Model.ToolResult) =>
  content.map((part) => (part.type === "text" ? part.text : "")).join("")

const explorer = (prompt: string, result: Model.ToolResult | undefined): ScriptedModel.Step => {
  if (!result) return { toolCalls: [{ name: "read_log", arguments: { service: prompt.match(/Examine: (.*)/)?.[1] } }] }
  if (result.name !== "read_log") return "My notes are on the board."
  const trouble = Schema.decodeSync(Log)(textOf(result)).filter((line) => /^(WARN|ERROR)/.test(line))
  const notes = trouble.length > 0 ? trouble : ["The log is clean."]
  return { toolCalls: notes.map((text) => ({ name: "blackboard_post", arguments: { text } })) }
}

const lead = (prompt: string): ScriptedModel.Step => {
  const { notes, services } = Schema.decodeUnknownSync(Brief)(prompt.match(/^\{.*\}$/m)?.[0])
  const next = services.filter(
    (name) => notes.some(({ text }) => text.includes(name)) && !notes.some(({ service }) => service === name)
  )
  const causes = notes.filter(({ text }) => text.startsWith("ERROR"))
  const answer = causes.map(({ service, text }) => `In ${service}, ${text.replace("ERROR ", "")}.`).join(" ")
  return { json: { answer: answer || "The notes show no cause.", next } }
}

/**
 * A stand-in that knows only what it is sent. As an explorer it posts a log's warnings and errors. As the lead it
 * follows the services that the notes name, and blames the errors that it meets.
 */
export const offline = ScriptedModel.make(
  ({ messages, tools }) => {
    const [first, last] = [messages[0], messages.at(-1)]
    const prompt = first?.role === "user" ? textOf(first) : ""
    return tools.length > 0 ? explorer(prompt, last?.role === "tool" ? last.results[0] : undefined) : lead(prompt)
  },
  { id: "offline" }
)
