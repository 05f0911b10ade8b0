import { blocksOf, checkMessages, turnsOf } from "./anthropicRules.ts"
import { bindsThinking, readThinking } from "./anthropicThinking.ts"
import { type Content, turnOf, type View, type Wire } from "./neutral.ts"
import { type Accepted, demand, type Provider, Refusal, type Request } from "./provider.ts"
import { callsOf, list, newId, objectIn, ofType, piecesOf } from "./wire.ts"

const contentOf = (content: Wire): Content => ({
  texts: ofType(blocksOf(content), "text").map((block) => block.text),
  files: ofType(content, "image", "document").map((block) => block.source.media_type)
})

const choices: Record<string, View["toolChoice"]> = { none: "none", any: "required", tool: "required" }

const viewOf = (body: Wire, signatures: Array<string>): View => ({
  system: contentOf(body.system).texts.join("\n"),
  tools: list(body.tools).map((tool) => ({ name: tool.name, parameters: tool.input_schema })),
  toolChoice: choices[body.tool_choice?.type] ?? "auto",
  output: body.output_config?.format && { schema: body.output_config.format.schema, isEnforced: true },
  turns: turnsOf(body).map(({ content, role }) =>
    turnOf(role, {
      ...contentOf(content),
      calls: ofType(content, "tool_use").map(({ input, name }) => ({ name, arguments: JSON.stringify(input) })),
      results: ofType(content, "tool_result").map((result) => contentOf(result.content))
    })
  ),
  signatures
})

/** A block whole, and as the start and the deltas of a stream. */
const blocks = {
  thinking: (thinking: string, signature: string) => ({
    whole: { type: "thinking", thinking, signature },
    start: { type: "thinking", thinking: "", signature: "" },
    deltas: [
      ...piecesOf(thinking).map((piece) => ({ type: "thinking_delta", thinking: piece })),
      { type: "signature_delta", signature }
    ]
  }),
  text: (text: string) => ({
    whole: { type: "text", text },
    start: { type: "text", text: "" },
    deltas: piecesOf(text).map((piece) => ({ type: "text_delta", text: piece }))
  }),
  call: ({ arguments: json, id, name }: ReturnType<typeof callsOf>[number]) => ({
    whole: { type: "tool_use", id, name, input: objectIn(json) ?? {} },
    start: { type: "tool_use", id, name, input: {} },
    deltas: piecesOf(json).map((piece) => ({ type: "input_json_delta", partial_json: piece }))
  })
}

const accept = ({ body, headers }: Request): Accepted => {
  const isBound = bindsThinking(body.model)
  const hasControls = String(headers["anthropic-beta"]).includes("thinking-binding-controls-2026-08-01")
  // "Preserved thinking" in the Claude docs.
  demand(hasControls || !body.thinking?.block_binding, "beta header", "block_binding: Extra inputs are not permitted")
  checkMessages(body, isBound)
  const { dropped, signatures, signNext } = readThinking(body)
  const thinks = isBound || ["enabled", "adaptive"].includes(body.thinking?.type)

  const write: Accepted["write"] = (reply, usage) => {
    const { finish, reasoning = "", text } = reply
    const signature = thinks && reasoning ? signNext(reasoning) : undefined
    const content = [
      ...(signature ? [blocks.thinking(reasoning, signature)] : []),
      ...(text ? [blocks.text(text)] : []),
      ...callsOf(reply, "toolu_01", 22).map(blocks.call)
    ]
    const stop_reason = finish === "length" ? "max_tokens" : (finish ?? (reply.calls?.length ? "tool_use" : "end_turn"))
    const message = {
      id: newId("msg_01", 22),
      type: "message",
      role: "assistant",
      model: body.model,
      usage: { input_tokens: usage.input, output_tokens: usage.output },
      ...(hasControls && { input_transformations: dropped })
    }
    const events = [
      { type: "message_start", message: { ...message, content: [], usage: { ...message.usage, output_tokens: 1 } } },
      ...content.flatMap(({ deltas, start }, index) => [
        { type: "content_block_start", index, content_block: start },
        ...deltas.map((delta) => ({ type: "content_block_delta", index, delta })),
        { type: "content_block_stop", index }
      ]),
      { type: "message_delta", delta: { stop_reason, stop_sequence: null }, usage: { output_tokens: usage.output } },
      { type: "message_stop" }
    ]
    return { whole: { ...message, content: content.map(({ whole }) => whole), stop_reason }, events, signature }
  }
  return { view: viewOf(body, signatures), write }
}

const errorTypes: Record<number, string> = { 401: "authentication_error", 404: "not_found_error" }

export const anthropicError = ({ message, status }: Refusal) => ({
  type: "error",
  error: { type: errorTypes[status] ?? "invalid_request_error", message },
  request_id: newId("req_011", 21)
})

/** The Messages API. */
export const anthropic = (model: string): Provider => ({
  id: `anthropic:${model}`,
  base: "/v1",
  paths: ["/messages"],
  keyHeader: "x-api-key",
  badKey: new Refusal("key", "invalid x-api-key", 401),
  errorOf: anthropicError,
  accept
})
