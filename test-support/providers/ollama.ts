import * as Chat from "./chat.ts"
import type { View, Wire } from "./neutral.ts"
import { openaiError } from "./openai.ts"
import { demand, type Provider, Refusal } from "./provider.ts"
import { tokensIn } from "./tokens.ts"
import { callsOf, isObject, list, mediaTypeOf, objectIn } from "./wire.ts"

const propertiesOf = (properties: Wire) =>
  properties && Object.fromEntries(Object.entries(properties).map(([key, value]) => [key, propertyOf(value)]))

const defined = (value: object) => Object.fromEntries(Object.entries(value).filter(([, field]) => field !== undefined))

// `ToolProperty` in api/types.go. It holds `items` as any JSON.
const propertyOf = (schema: Wire): Wire => {
  demand(isObject(schema), "object schemas", "json: cannot unmarshal bool into Go value of type api.ToolProperty")
  const { anyOf, description, enum: values, items, properties, required, type } = schema
  const nested = { anyOf: anyOf?.map(propertyOf), properties: propertiesOf(properties) }
  return defined({ ...nested, type, items, description, enum: values, required })
}

const parametersOf = ({ properties, required, type }: Wire = {}) =>
  defined({ type, required, properties: propertiesOf(properties) })

// openai/openai.go.
const checkMessage = ({ content, tool_calls }: Wire) => {
  for (const part of list(content)) {
    demand(part.type === "text" || part.type === "image_url", "text and images", "invalid message format")
    const isReadable = part.type === "text" || /^image\/(jpe?g|png|webp)$/.test(mediaTypeOf(Chat.urlOf(part)))
    demand(isReadable, "media type", "invalid image input")
  }
  for (const call of list(tool_calls))
    demand(objectIn(call.function.arguments), "object arguments", "invalid tool call arguments")
}

// server/prompt.go keeps the system prompt, the last message, and as many before it as fit.
const fitted = (view: View, window: number): View =>
  view.turns.length > 1 && tokensIn(view) > window ? fitted({ ...view, turns: view.turns.slice(1) }, window) : view

export interface Options {
  readonly window?: number
  /** False hides `/api/ps`, as a proxy that forwards only `/v1` does. */
  readonly ps?: boolean
}

/** Ollama's OpenAI endpoint, with a model that sees images and reasons. The key is that of a proxy in front of it. */
export const ollama = (model: string, { ps = true, window = 4096 }: Options = {}): Provider => ({
  ...Chat.endpoint,
  id: `openai-compatible:${model}`,
  badKey: new Refusal("key", "unauthorized", 401),
  errorOf: openaiError,
  get: (path, isLoaded) =>
    ps && path === "/api/ps" ? { models: isLoaded ? [{ name: model, model, context_length: window }] : [] } : undefined,
  accept: ({ body }) => {
    list(body.messages).forEach(checkMessage)
    const sent = Chat.viewOf(body)
    const tools = sent.tools.map(({ name, parameters }) => ({ name, parameters: parametersOf(parameters) }))
    // It doesn't read `tool_choice`, and the grammar of a format leaves no way to write a call.
    const hasGrammar = ["json_schema", "json_object"].includes(body.response_format?.type)
    return {
      view: fitted({ ...sent, tools, toolChoice: hasGrammar ? "none" : "auto" }, window),
      write: (reply, usage) =>
        Chat.write(
          body,
          reply,
          { ...usage, input: Math.min(usage.input, window) },
          {
            calls: callsOf(hasGrammar ? {} : reply, "call_", 8).map((call) => ({
              ...call,
              arguments: objectIn(call.arguments) ? call.arguments : "{}"
            })),
            thought: { reasoning: reply.reasoning },
            wholeCalls: true
          }
        )
    }
  }
})
