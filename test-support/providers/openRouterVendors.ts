// OpenRouter passes a request on in its vendor's form, so that vendor's rules apply.
import { anthropicError } from "./anthropic.ts"
import { checkMessages } from "./anthropicRules.ts"
import { bindsThinking, readThinking } from "./anthropicThinking.ts"
import * as Chat from "./chat.ts"
import { geminiError } from "./gemini.ts"
import { checkDeclaration, checkJsonSchema, checkSignature, isGemini3 } from "./geminiRules.ts"
import { checkMistral, mistralError } from "./mistral.ts"
import type { Reply, Wire } from "./neutral.ts"
import { openaiError } from "./openai.ts"
import * as OpenAi from "./openaiRules.ts"
import type { Refusal } from "./provider.ts"
import { claimsOf, list, mediaTypeOf, newId, objectIn, ofType, sign } from "./wire.ts"

export interface Vendor {
  readonly name: string
  readonly errorOf: (refusal: Refusal) => object
  /** The prefix of a call's id, and the length of the rest. */
  readonly ids: readonly [string, number]
  readonly accept: (body: Wire) => {
    readonly signatures: Array<string>
    /** The reply's entry in `reasoning_details`. */
    readonly detailOf: (reply: Reply, firstCallId?: string) => Wire
  }
}

const detailsOf = (message: Wire, format: string) =>
  list(message.reasoning_details).filter((detail) => detail.format === format)

const claudeBlocks = (content: Wire) =>
  Chat.partsOf(content).map((part) => {
    if (part.type === "text") return part
    const source = { type: "base64", media_type: mediaTypeOf(Chat.urlOf(part)), data: Chat.urlOf(part) }
    return { type: part.type === "image_url" ? "image" : "document", source, cache_control: part.cache_control }
  })

const claudeMessage = (message: Wire) => {
  const { cache_control, content, role, tool_call_id, tool_calls } = message
  const result = { type: "tool_result", tool_use_id: tool_call_id, cache_control }
  if (role === "tool")
    return { role: "user", content: [{ ...result, content: Array.isArray(content) ? claudeBlocks(content) : content }] }
  const blocks = [
    ...detailsOf(message, "anthropic-claude-v1").map(({ signature, text }) => ({
      type: "thinking",
      thinking: text,
      signature
    })),
    ...claudeBlocks(content || []),
    ...list(tool_calls).map(({ function: { arguments: json, name }, id }) => ({
      type: "tool_use",
      id,
      name,
      input: objectIn(json)
    }))
  ]
  return {
    role,
    content: cache_control && blocks[0] ? blocks.with(blocks.length - 1, { ...blocks.at(-1), cache_control }) : blocks
  }
}

const claudeBody = ({ cache_control, messages, model, response_format, tool_choice, tools }: Wire) => {
  const all = list(messages).map(claudeMessage)
  return {
    model,
    cache_control,
    system: all.flatMap(({ content, role }) => (role === "system" ? content : [])),
    messages: all.filter(({ role }) => role !== "system"),
    tools: list(tools).map(({ cache_control, function: { description, name, parameters } }) => ({
      name,
      description,
      input_schema: parameters,
      cache_control
    })),
    tool_choice: { type: tool_choice === "required" || tool_choice?.function ? "any" : tool_choice },
    output_config: { format: response_format?.json_schema }
  }
}

const anthropic: Vendor = {
  name: "Anthropic",
  errorOf: anthropicError,
  ids: ["toolu_01", 22],
  accept: (body) => {
    const passed = claudeBody(body)
    checkMessages(passed, bindsThinking(body.model))
    const { signatures, signNext } = readThinking(passed)
    const thinks = bindsThinking(body.model) || body.reasoning
    return {
      signatures,
      detailOf: ({ reasoning: text }) =>
        thinks && text && { type: "reasoning.text", format: "anthropic-claude-v1", text, signature: signNext(text) }
    }
  }
}

// A signature is tied to its call by id: UKGovernmentBEIS/inspect_ai, pull request 3987. For a call that has
// none, Roo Code sends the placeholder of the Gemini docs.
const google: Vendor = {
  name: "Google AI Studio",
  errorOf: geminiError,
  ids: ["tool_", 20],
  accept: (body) => {
    const format = "google-gemini-v1"
    const messages = list(body.messages)
    for (const [index, { function: tool }] of list(body.tools).entries())
      checkDeclaration({ name: tool.name, parametersJsonSchema: tool.parameters }, index)
    if (body.response_format?.json_schema) checkJsonSchema(body.response_format.json_schema.schema)
    Chat.checkPairing(messages, "Please ensure that the number of function response parts is equal to that of calls.")
    const current = messages.findLastIndex(({ role }) => role === "user")
    const signatures = messages.flatMap((message, index) => {
      const [first] = list(message.tool_calls)
      const signature = detailsOf(message, format).find(({ data, id }) => data && (!first || id === first.id))?.data
      checkSignature(signature, isGemini3(body.model) && index > current ? first?.function.name : undefined)
      return claimsOf("google", signature) ? [signature] : []
    })
    return { signatures, detailOf: (_, id) => ({ type: "reasoning.encrypted", format, id, data: sign("google") }) }
  }
}

const openai: Vendor = {
  name: "OpenAI",
  errorOf: openaiError,
  ids: ["call_", 24],
  accept: (body) => {
    const format = "openai-responses-v1"
    const messages = list(body.messages)
    OpenAi.checkLimit(body.max_tokens)
    list(body.tools).forEach((tool, index) => OpenAi.checkTool(tool.function, index))
    if (body.response_format?.json_schema) OpenAi.checkFormat(body.response_format.json_schema)
    Chat.checkPairing(messages, "No tool output found for function call.")
    for (const [index, { content, tool_calls }] of messages.entries()) {
      for (const image of ofType(content, "image_url")) OpenAi.checkImage(Chat.urlOf(image))
      for (const call of list(tool_calls)) {
        OpenAi.checkCallId(call.id, `input[${index}].call_id`)
        OpenAi.checkName(call.function.name, `input[${index}].name`)
      }
    }
    return {
      signatures: messages.flatMap((message) => detailsOf(message, format).map((detail) => detail.data)),
      detailOf: ({ reasoning }) =>
        reasoning && { type: "reasoning.encrypted", format, id: newId("rs_", 50), data: sign("openai") }
    }
  }
}

const mistralai: Vendor = {
  name: "Mistral",
  errorOf: mistralError,
  ids: ["", 9],
  accept: (body) => {
    checkMistral(body)
    return { signatures: [], detailOf: () => undefined }
  }
}

export const vendors = { anthropic, google, openai, mistralai }
