// What the servers that speak Chat Completions have in common.
import { type Content, type Reply, type Turn, turnOf, type Usage, type View, type Wire } from "./neutral.ts"
import { demand, type Written } from "./provider.ts"
import { type callsOf, list, mediaTypeOf, newId, ofType, piecesOf } from "./wire.ts"

export const endpoint = { base: "/v1", paths: ["/chat/completions"], keyHeader: "authorization" }

export const partsOf = (content: Wire): Array<Wire> =>
  typeof content === "string" ? [{ type: "text", text: content }] : list(content)

export const urlOf = (part: Wire): string => part.image_url?.url ?? part.file?.file_data ?? ""

export const contentOf = (content: Wire): Content => ({
  texts: ofType(partsOf(content), "text").map((part) => part.text),
  files: ofType(content, "image_url", "file").map((part) => mediaTypeOf(urlOf(part)))
})

const turnsOf = ({ content, role, tool_calls }: Wire): Array<Turn> => {
  if (role === "system") return []
  if (role === "tool") return [turnOf("user", { results: [contentOf(content)] })]
  return [turnOf(role, { ...contentOf(content), calls: list(tool_calls).map((call) => call.function) })]
}

export const viewOf = ({ messages, response_format, tool_choice = "auto", tools }: Wire): View => ({
  system: list(messages)
    .flatMap(({ content, role }) => (role === "system" ? contentOf(content).texts : []))
    .join("\n"),
  tools: list(tools).map(({ function: { name, parameters } }) => ({ name, parameters })),
  toolChoice: tool_choice === "auto" || tool_choice === "none" ? tool_choice : "required",
  output: response_format?.json_schema && { schema: response_format.json_schema.schema, isEnforced: true },
  turns: list(messages).flatMap(turnsOf),
  signatures: []
})

/** Each call has one result, before any other message. */
export const checkPairing = (messages: Array<Wire>, message: string): void => {
  let open: Array<string> = []
  for (const { role, tool_call_id, tool_calls } of [...messages, {}]) {
    demand(role === "tool" ? open.includes(tool_call_id) : open.length === 0, "pairing", message)
    open = role === "tool" ? open.toSpliced(open.indexOf(tool_call_id), 1) : list(tool_calls).map((call) => call.id)
  }
}

export interface Manner {
  readonly calls: ReturnType<typeof callsOf>
  /** The message's fields for reasoning. */
  readonly thought?: object | undefined
  /** A stream's calls come in one piece each. */
  readonly wholeCalls?: boolean
  /** A stream has usage even if the request doesn't ask for it. */
  readonly alwaysUsage?: boolean
  readonly cost?: number
}

export const write = (body: Wire, reply: Reply, usage: Usage, manner: Manner): Written => {
  const { alwaysUsage, cost, thought, wholeCalls } = manner
  const calls = manner.calls.map(({ id, ...call }, index) => ({ index, id, type: "function", function: call }))
  const finish_reason = reply.finish ?? (calls.length > 0 ? "tool_calls" : "stop")
  const head = { id: newId("chatcmpl-", 12), created: 1, model: body.model }
  const counts = {
    prompt_tokens: usage.input,
    completion_tokens: usage.output,
    total_tokens: usage.input + usage.output,
    cost
  }
  const inPieces = ({ function: { arguments: json, name }, ...call }: (typeof calls)[number]) => [
    { ...call, function: { name, arguments: "" } },
    ...piecesOf(json).map((piece) => ({ index: call.index, function: { arguments: piece } }))
  ]
  const deltas = [
    { role: "assistant", content: "", ...thought },
    ...piecesOf(reply.text).map((content) => ({ content })),
    ...(wholeCalls ? calls : calls.flatMap(inPieces)).map((call) => ({ tool_calls: [call] }))
  ]
  const chunks = [
    ...deltas.map((delta) => ({ choices: [{ index: 0, delta, finish_reason: null }] })),
    { choices: [{ index: 0, delta: {}, finish_reason }] },
    ...(alwaysUsage || body.stream_options?.include_usage ? [{ choices: [], usage: counts }] : [])
  ]
  const message = { role: "assistant", content: reply.text ?? "", ...thought, ...(calls[0] && { tool_calls: calls }) }
  return {
    whole: { ...head, object: "chat.completion", choices: [{ index: 0, message, finish_reason }], usage: counts },
    events: [...chunks.map((chunk) => ({ ...head, object: "chat.completion.chunk", ...chunk })), "[DONE]"]
  }
}
