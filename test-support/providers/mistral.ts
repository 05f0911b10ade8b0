import * as Chat from "./chat.ts"
import type { Wire } from "./neutral.ts"
import { demand, type Provider, Refusal } from "./provider.ts"
import { isDraft7 } from "./schemas.ts"
import { callsOf, list, repeated } from "./wire.ts"

const mayFollow: Record<string, Array<string>> = {
  system: ["user", "assistant", "system"],
  user: ["assistant", "system", "user"],
  assistant: ["assistant", "user", "tool"],
  tool: ["assistant", "tool"]
}

const checkName = (name: string) =>
  demand(
    /^[\w-]{1,64}$/.test(name),
    "name",
    `Function name was ${name} but must be a-z, A-Z, 0-9, or contain underscores and dashes, with a maximum length of 64.`
  )

const checkId = (id: string) =>
  demand(
    /^[a-zA-Z0-9]{9}$/.test(id),
    "call id",
    `Tool call id was ${id} but must be a-z, A-Z, 0-9, with a length of 9.`
  )

/** validator.py in mistral-common, unless a rule says otherwise. */
export const checkMistral = (body: Wire): void => {
  const messages = list(body.messages)
  for (const { function: tool } of list(body.tools)) {
    checkName(tool.name)
    demand(isDraft7(tool.parameters), "draft 7", "Invalid tool schema")
  }
  for (const [index, { content, name, role, tool_call_id, tool_calls }] of messages.entries()) {
    const before = messages[index - 1]?.role
    demand(mayFollow[before]?.includes(role) ?? true, "role order", `Unexpected role '${role}' after role '${before}'`)
    if (role === "tool") checkId(tool_call_id)
    if (role === "tool" && name !== undefined) checkName(name)
    if (role !== "assistant") continue
    demand(
      content?.length || tool_calls?.length,
      "no empty turn",
      "Assistant message must have either content or tool_calls, but not none."
    )
    for (const call of list(tool_calls)) {
      checkId(call.id)
      checkName(call.function.name)
    }
    // The API's own message, as its users quote it.
    const twice = repeated(list(tool_calls).map((call) => call.id))
    demand(!twice, "unique call ids", "Duplicate tool call id in assistant message")
  }
  const last = messages.at(-1)
  demand(
    ["user", "tool"].includes(last?.role) || last?.prefix,
    "role order",
    `Expected last role User or Tool (or Assistant with prefix True) for serving but got ${last?.role}`
  )
  Chat.checkPairing(messages, "Not the same number of function calls and responses")
  // The API's own message, as its users quote it.
  const isJson = (body.response_format?.type ?? "text") !== "text"
  demand(!isJson || !body.tools?.length, "no JSON with tools", "Cannot use json response type with tools")
}

const known: Record<string, string> = {
  body:
    "model messages temperature top_p max_tokens stream stop random_seed response_format tools " +
    "tool_choice presence_penalty frequency_penalty n prediction parallel_tool_calls prompt_mode reasoning_effort " +
    "safe_prompt metadata",
  system: "role content",
  user: "role content",
  assistant: "role content tool_calls prefix",
  tool: "role content tool_call_id name",
  text: "type text",
  image_url: "type image_url",
  document_url: "type document_url document_name",
  input_audio: "type input_audio",
  file: "type file_id"
}

// The API's request types forbid other fields. Its users report this for `reasoning_content` and `stream_options`.
const checkFields = (value: Wire, kind: string, at: string) => {
  const extra = Object.keys(value).find((key) => !known[kind]?.split(" ").includes(key))
  demand(!extra, "known fields", `${at}.${extra}`, 422)
}

export const mistralError = ({ message, status }: Refusal) => {
  const detail = [{ type: "extra_forbidden", loc: message.split("."), msg: "Extra inputs are not permitted" }]
  if (status === 401) return { detail: message }
  return {
    object: "error",
    message: status === 422 ? { detail } : message,
    type: "invalid_request_error",
    param: null,
    code: null
  }
}

/** Mistral's API, with a model that sees images and doesn't reason. */
export const mistral = (model: string): Provider => ({
  ...Chat.endpoint,
  id: `openai-compatible:${model}`,
  badKey: new Refusal("key", "Unauthorized", 401),
  errorOf: mistralError,
  accept: ({ body }) => {
    checkFields(body, "body", "body")
    for (const [index, message] of list(body.messages).entries()) {
      const at = `body.messages.${index}.${message.role}`
      checkFields(message, message.role, at)
      for (const part of list(message.content)) checkFields(part, part.type, `${at}.content`)
    }
    checkMistral(body)
    return {
      view: Chat.viewOf(body),
      write: (reply, usage) =>
        Chat.write(body, reply, usage, { calls: callsOf(reply, "", 9), wholeCalls: true, alwaysUsage: true })
    }
  }
})
