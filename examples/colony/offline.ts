import { type Model, ModelRefusal } from "@effect-swarm/core"
import { ScriptedModel } from "@effect-swarm/testing"
import { type View, viewOf } from "./view.ts"

type Call = readonly [tool: string, args?: object]

type Part = (view: View) => ReadonlyArray<Call>

const hire = (prompt: string, model?: string): Call => ["spawn", { role: "reader", prompt, model }]

const lookForFindings: Call = ["query", { tags: ["finding"], limit: 50 }]

const coordinator: Part = ({ lastCall, news, replyOf }) => {
  const services = replyOf("list_logs")
  if (!services) {
    return [
      ["list_logs"],
      ["create_channel", { name: "work", purpose: "One note for each log to read." }],
      ["create_channel", { name: "findings", purpose: "What the logs say.", tags: ["evidence"] }],
      ["subscribe", { types: ["done"] }],
      ["list_models"]
    ]
  }
  if (lastCall === "list_models") {
    const cheap = replyOf("list_models")?.models.find(({ cost_class }) => cost_class === "cheap")
    return [
      ...services.map((service): Call => ["post", { channel: "work", body: service }]),
      ...services.map(() => hire('Claim logs in "work", and post the first error of each.', cheap?.name)),
      ["idle", { reason: "The readers are at work." }]
    ]
  }
  const rerouted = news
    .filter(({ type }) => type === "refusal")
    .flatMap(({ author, tags, text }): Array<Call> => [
      ["retire_model", { model: tags?.[0], reason: text }],
      hire(`Take over from ${author}.`)
    ])
  if (lastCall !== "query" || rerouted.length > 0) return [...rerouted, lookForFindings]

  const findings = replyOf("query")?.events ?? []
  const isRead = (service: string) => findings.some(({ tags }) => tags?.[1] === service)
  if (!services.every(isRead)) return [["idle", { reason: "Some logs are unread." }]]
  // A finding opens with the time of its error.
  const [first] = findings.filter(({ text }) => /^\d/.test(text)).toSorted((a, b) => a.text.localeCompare(b.text))
  if (!first) return [["complete", { summary: "No log has an error.", output: { service: "none", cause: "unknown" } }]]
  const output = { service: first.tags?.[1], cause: first.text }
  return [
    ["pin", { event_id: first.id }],
    ["complete", { summary: `The ${output.service} service broke first.`, output }]
  ]
}

const reader: Part = ({ lastCall, prompt, replyOf }) => {
  const predecessor = /^Take over from (.*)\./.exec(prompt)?.[1]
  const lookForWork: Call = ["query", { types: ["post"], limit: 50 }]
  if (!lastCall || lastCall === "post") return [lookForWork]
  const posts = replyOf("query")?.events ?? []
  const job = posts
    .filter(({ channel, id }) => channel === "work" && !posts.some(({ refs }) => refs?.includes(id)))
    .find(({ claimed_by: holders }) => holders?.[0] === predecessor)
  if (!job) return [["complete", { summary: "No log is left for me." }]]
  if (lastCall === "query") return [["claim", { event_id: job.id, join: predecessor !== undefined }]]
  if (!replyOf("claim")?.granted) return [lookForWork]
  if (lastCall === "claim") {
    return [
      ["create_channel", { name: "errors", purpose: "Each service's first error.", tags: ["evidence"], force: true }],
      ["read_log", { service: job.text }]
    ]
  }
  const { name, similar } = replyOf("create_channel") ?? {}
  const body = replyOf("read_log")?.find((line) => line.includes("ERROR")) ?? "No error."
  return [["post", { channel: name ?? similar?.[0]?.name, body, tags: ["finding", job.text], refs: [job.id] }]]
}

const librarian: Part = ({ lastCall, replyOf }) => {
  if (lastCall !== "list_channels") return [["list_channels"]]
  const alike = replyOf("list_channels")?.channels.filter(({ tags }) => tags.includes("evidence")) ?? []
  const [to, ...others] = alike.map(({ name }) => name).toSorted((a, b) => b.length - a.length)
  return [...others.map((from): Call => ["merge_channels", { from, to }]), ["idle"]]
}

const play = (view: View): ScriptedModel.Step => {
  const part = view.role === "coordinator" ? coordinator : view.role === "librarian" ? librarian : reader
  return { toolCalls: part(view).map(([name, args]) => ({ name, arguments: args })) }
}

/** A stand-in that understands no goal. It plays the part that its role names, on what its tools and digests tell it. */
export const offline = ScriptedModel.make((request) => play(viewOf(request)), { id: "offline" })

const skim = (view: View): ScriptedModel.Step =>
  view.replyOf("read_log")?.some((line) => /(\d{4} ){3}\d{4}/.test(line))
    ? { error: new ModelRefusal({ message: "This log holds a card number." }) }
    : play(view)

/** A second stand-in, for the pool. Its manifest is what `list_models` tells the agents. */
export const skimmer: Model.Model = {
  ...ScriptedModel.make((request) => skim(viewOf(request)), { id: "offline-skimmer" }),
  manifest: {
    strengths: ['Claims a note in the channel "work" that is just a service\'s name, and posts its first error'],
    cautions: ["A script, which ignores its prompt", "Refuses a log that holds a card number"],
    costClass: "cheap"
  }
}
