import type { Request } from "./request.ts"
import { answer, modelName, pieces, toolName } from "./script.ts"

const outputTokens = pieces.length + 10

const headOf = (serial: number, object: string) => ({ id: `chatcmpl-${serial}`, object, created: 1, model: modelName })

const usageOf = ({ inputTokens }: Request) => ({
  prompt_tokens: inputTokens,
  completion_tokens: outputTokens,
  total_tokens: inputTokens + outputTokens
})

const callOf = (serial: number, id: number) => ({
  id: `call_${serial}`,
  type: "function",
  function: { name: toolName, arguments: JSON.stringify({ table: "orders", id }) }
})

const finishOf = ({ next }: Request) => (next === undefined ? "stop" : "tool_calls")

export const wholeReply = (request: Request, serial: number): string => {
  const calls = request.next === undefined ? undefined : [callOf(serial, request.next)]
  const message = { role: "assistant", content: answer, tool_calls: calls }
  return JSON.stringify({
    ...headOf(serial, "chat.completion"),
    choices: [{ index: 0, message, finish_reason: finishOf(request) }],
    usage: usageOf(request)
  })
}

/** The end of an event's JSON, which follows the fields that all the events of a reply share. */
const tailOf = (delta: object, finish: string | null = null) =>
  `"choices":${JSON.stringify([{ index: 0, delta, finish_reason: finish }])}}`

const textTails = pieces.map((content, index) => tailOf(index === 0 ? { role: "assistant", content } : { content }))

/** Server-sent events: one for each piece of text, then the tool call, the finish and the usage. */
export const streamedReply = (request: Request, serial: number): string => {
  const start = `data: ${JSON.stringify(headOf(serial, "chat.completion.chunk")).slice(0, -1)},`
  const tails = [
    ...textTails,
    ...(request.next === undefined ? [] : [tailOf({ tool_calls: [{ index: 0, ...callOf(serial, request.next) }] })]),
    tailOf({}, finishOf(request)),
    ...(request.streamUsage ? [`"choices":[],"usage":${JSON.stringify(usageOf(request))}}`] : [])
  ]
  return `${start}${tails.join(`\n\n${start}`)}\n\ndata: [DONE]\n\n`
}
