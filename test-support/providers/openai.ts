import { type Content, type Turn, turnOf, type View, type Wire } from "./neutral.ts"
import { checkCallId, checkFormat, checkImage, checkLimit, checkName, checkTool } from "./openaiRules.ts"
import { type Accepted, demand, type Provider, Refusal, type Request } from "./provider.ts"
import { callsOf, claimsOf, list, mediaTypeOf, newId, ofType, piecesOf, sign } from "./wire.ts"

// The API's own messages, as its users quote them. `phase` is in openai-responses-api.ts in @ai-sdk/openai.
const checkItem = (item: Wire, index: number, items: Array<Wire>) => {
  const { call_id, id, type } = item
  const at = `input[${index}]`
  const hasPartner = (others: Array<Wire>, kind: string) => ofType(others, kind).some((it) => it.call_id === call_id)
  for (const image of ofType(item.content ?? item.output, "input_image")) checkImage(image.image_url)
  demand(
    !item.phase || (item.role === "assistant" && ["commentary", "final_answer"].includes(item.phase)),
    "phase",
    `Invalid value for '${at}.phase'.`
  )
  demand(
    type !== "item_reference" && (type !== "reasoning" || item.encrypted_content),
    "nothing is stored",
    `Item with id '${id}' not found. Items are not persisted when \`store\` is set to false.`,
    404
  )
  if (type === "function_call") {
    checkCallId(call_id, `${at}.call_id`)
    checkName(item.name, `${at}.name`)
    const isAnswered = hasPartner(items.slice(index), "function_call_output")
    demand(isAnswered, "pairing", `No tool output found for function call ${call_id}.`)
  } else if (type === "function_call_output") {
    const isAsked = hasPartner(items.slice(0, index), "function_call")
    demand(isAsked, "pairing", `No tool call found for function call output with call_id ${call_id}.`)
  } else if (type === "reasoning") {
    const claims = claimsOf("openai", item.encrypted_content)
    demand(claims, "signature", `The encrypted content for item ${id} could not be verified.`)
    const next = items.slice(index).find((other) => other.type !== "reasoning")
    demand(
      next?.type === "function_call" || next?.role === "assistant",
      "reasoning is followed",
      `Item '${id}' of type 'reasoning' was provided without its required following item.`
    )
  }
}

const contentOf = (content: Wire): Content => ({
  texts: typeof content === "string" ? [content] : ofType(content, "input_text", "output_text").map(({ text }) => text),
  files: ofType(content, "input_image", "input_file").map((part) => mediaTypeOf(part.image_url ?? part.file_data))
})

const turnsOf = (item: Wire): Array<Turn> => {
  if (item.type === "function_call")
    return [turnOf("assistant", { calls: [{ name: item.name, arguments: item.arguments }] })]
  if (item.type === "function_call_output") return [turnOf("user", { results: [contentOf(item.output)] })]
  return ["user", "assistant"].includes(item.role) ? [turnOf(item.role, contentOf(item.content))] : []
}

const viewOf = ({ input, instructions, text, tool_choice = "auto", tools }: Wire): View => ({
  system: list(input)
    .filter(({ role }) => role === "system" || role === "developer")
    .flatMap((item) => contentOf(item.content).texts)
    .concat(instructions ?? [])
    .join("\n"),
  tools: list(tools).map(({ name, parameters }) => ({ name, parameters })),
  toolChoice: typeof tool_choice === "object" ? "required" : tool_choice,
  output: text?.format?.schema && { schema: text.format.schema, isEnforced: text.format.strict === true },
  turns: list(input).flatMap(turnsOf),
  signatures: ofType(input, "reasoning").map((item) => item.encrypted_content)
})

const messageOf = (text: string, phase: string) => ({
  type: "message",
  id: newId("msg_", 50),
  role: "assistant",
  status: "completed",
  phase,
  content: [{ type: "output_text", text, annotations: [] }]
})

const eventsOf = (item: Wire, output_index: number) => {
  const isCall = item.type === "function_call"
  const type = isCall ? "response.function_call_arguments.delta" : "response.output_text.delta"
  const empty = isCall ? { arguments: "" } : { content: [] }
  return [
    { type: "response.output_item.added", output_index, item: { ...item, ...empty, status: "in_progress" } },
    ...piecesOf(item.arguments ?? item.content?.[0].text).map((delta) => ({
      type,
      item_id: item.id,
      output_index,
      delta
    })),
    { type: "response.output_item.done", output_index, item }
  ]
}

const accept = ({ body }: Request): Accepted => {
  checkLimit(body.max_output_tokens)
  list(body.tools).forEach(checkTool)
  if (body.text?.format?.type === "json_schema") checkFormat(body.text.format)
  list(body.input).forEach(checkItem)

  const write: Accepted["write"] = (reply, usage) => {
    const { commentary, finish, reasoning, text } = reply
    const signature = reasoning && body.include?.includes("reasoning.encrypted_content") ? sign("openai") : undefined
    const output = [
      ...(reasoning ? [{ type: "reasoning", id: newId("rs_", 50), summary: [], encrypted_content: signature }] : []),
      ...(commentary ? [messageOf(commentary, "commentary")] : []),
      ...(text ? [messageOf(text, reply.calls?.length ? "commentary" : "final_answer")] : []),
      ...callsOf(reply, "call_", 24).map(({ id, ...call }) => ({
        type: "function_call",
        id: newId("fc_", 50),
        call_id: id,
        status: "completed",
        ...call
      }))
    ]
    const head = { id: newId("resp_", 50), object: "response", created_at: 1, model: body.model }
    const whole = {
      ...head,
      status: finish ? "incomplete" : "completed",
      incomplete_details: finish ? { reason: finish === "length" ? "max_output_tokens" : finish } : null,
      output,
      usage: { input_tokens: usage.input, output_tokens: usage.output, total_tokens: usage.input + usage.output }
    }
    const events = [
      { type: "response.created", response: { ...head, status: "in_progress", output: [] } },
      ...output.flatMap(eventsOf),
      { type: `response.${whole.status}`, response: whole }
    ]
    return { whole, events: events.map((event, sequence_number) => ({ ...event, sequence_number })), signature }
  }
  return { view: viewOf(body), write }
}

export const openaiError = ({ message, status }: Refusal) => ({
  error: { message, type: "invalid_request_error", param: null, code: status === 401 ? "invalid_api_key" : null }
})

/** The Responses API, of an account that stores nothing. */
export const openai = (model: string): Provider => ({
  id: `openai:${model}`,
  base: "/v1",
  paths: ["/responses"],
  keyHeader: "authorization",
  badKey: new Refusal("key", "Incorrect API key provided.", 401),
  errorOf: openaiError,
  accept
})
