import * as Chat from "./chat.ts"
import { openaiError } from "./openai.ts"
import { demand, type Provider, Refusal } from "./provider.ts"
import { callsOf, list } from "./wire.ts"

/** A server that takes neither files nor `json_schema`. The messages are DeepSeek's, as its users quote them. */
export const textOnly = (model: string): Provider => ({
  ...Chat.endpoint,
  id: `openai-compatible:${model}`,
  badKey: new Refusal("key", "Authentication Fails, Your api key is invalid", 401),
  errorOf: openaiError,
  accept: ({ body }) => {
    for (const [index, { content }] of list(body.messages).entries())
      for (const { type } of list(content))
        demand(
          type === "text",
          "text only",
          `Failed to deserialize the JSON body into the target type: messages[${index}]: unknown variant \`${type}\`, expected \`text\``
        )
    demand(
      body.response_format?.type !== "json_schema",
      "no json_schema",
      "This response_format type is unavailable now"
    )
    Chat.checkPairing(
      list(body.messages),
      "An assistant message with 'tool_calls' must be followed by tool messages responding to each 'tool_call_id'."
    )
    return {
      view: Chat.viewOf(body),
      write: (reply, usage) =>
        Chat.write(body, reply, usage, {
          calls: callsOf(reply, "call_00_", 24),
          thought: { reasoning_content: reply.reasoning }
        })
    }
  }
})
