// "Reports" are the API's own messages, as its users quote them.
import type { Wire } from "./neutral.ts"
import { demand } from "./provider.ts"
import { danglingIn, hasLoop, hasType, isDraft2020, keywordIn, nodesOf } from "./schemas.ts"
import { isObject, list, ofType, repeated } from "./wire.ts"

export const blocksOf = (content: Wire): Array<Wire> =>
  typeof content === "string" ? [{ type: "text", text: content }] : list(content)

/** The API joins neighbours of one role into one turn. */
export const turnsOf = (body: Wire): Array<{ role: "user" | "assistant"; content: Array<Wire> }> =>
  list(body.messages).reduce((turns, { content, role }) => {
    if (turns.at(-1)?.role === role) turns.at(-1).content.push(...blocksOf(content))
    else turns.push({ role, content: [...blocksOf(content)] })
    return turns
  }, [])

const hasLoneSurrogate = (value: Wire): boolean =>
  typeof value === "string"
    ? /\p{Surrogate}/u.test(value)
    : typeof value === "object" && value !== null && Object.entries(value).flat().some(hasLoneSurrogate)

// Reports, all of them.
const checkTools = (tools: Array<Wire>) => {
  demand(!repeated(tools.map((tool) => tool.name)), "unique tool names", "tools: Tool names must be unique.")
  for (const [index, { input_schema: schema, name }] of tools.entries()) {
    const at = `tools.${index}.custom`
    demand(/^[\w-]{1,128}$/.test(name), "tool name", `${at}.name: String should match pattern '^[a-zA-Z0-9_-]{1,128}$'`)
    demand(schema?.type === "object", "object root", `${at}.input_schema.type: Input should be 'object'`)
    demand(
      !keywordIn(schema, ["oneOf", "allOf", "anyOf"]),
      "no union at the root",
      `${at}.input_schema: input_schema does not support oneOf, allOf, or anyOf at the top level`
    )
    demand(
      isDraft2020(schema),
      "draft 2020-12",
      `${at}.input_schema: JSON schema is invalid. It must match JSON Schema draft 2020-12`
    )
    demand(
      Object.keys(schema.properties ?? {}).every((key) => /^[\w.-]{1,64}$/.test(key)),
      "property names",
      `${at}.input_schema.properties: Property keys should match pattern '^[a-zA-Z0-9_.-]{1,64}$'`
    )
  }
}

const formats = ["date-time", "time", "date", "duration", "email", "hostname", "uri", "ipv4", "ipv6", "uuid"]
const bounds = ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minLength", "maxLength"]

// "Structured outputs schema rules" in the Claude docs, and supports-native-structured-output-schema.ts in the AI SDK.
const checkFormat = (schema: Wire) => {
  const hold = (holds: unknown, rule: string, message: string) =>
    demand(holds, `output: ${rule}`, `output_config.format.schema: ${message}`)
  hold(isDraft2020(schema) && !danglingIn(schema), "valid", "Invalid schema")
  hold(!hasLoop(schema), "no recursion", "Self-referencing or mutually-referencing definitions are not supported.")
  let optional = 0
  for (const node of nodesOf(schema)) {
    const keyword = keywordIn(node, [...bounds, "oneOf", "not", "maxItems", "uniqueItems"])
    hold(!keyword, "keywords", `property '${keyword}' is not supported`)
    hold(!(node.minItems > 1), "keywords", "'minItems' values other than 0 or 1 are not supported")
    hold(!node.format || formats.includes(node.format), "keywords", `format '${node.format}' is not supported`)
    hold(!/\(\?<?[=!]|\\[1-9bB]/.test(node.pattern ?? ""), "keywords", "Unsupported regex feature in pattern")
    hold(!node.anyOf || !keywordIn(node, ["type", "properties"]), "bare anyOf", "'anyOf' takes no other keywords")
    hold(
      !hasType(node, "object") || node.additionalProperties === false,
      "closed objects",
      "For 'object' type, 'additionalProperties' must be explicitly set to false"
    )
    optional += Object.keys(node.properties ?? {}).filter((key) => !node.required?.includes(key)).length
  }
  hold(optional <= 24, "optional fields", `Schemas contains too many optional parameters (${optional})`)
}

const mediaTypes: Record<string, Array<string>> = {
  image: ["image/jpeg", "image/png", "image/gif", "image/webp"],
  document: ["application/pdf"]
}

// Reports, all of them.
const checkBlock = (block: Wire) => {
  if (block.type === "text")
    demand(block.text?.trim(), "no blank text", "messages: text content blocks must contain non-whitespace text")
  if (block.source?.type === "base64") {
    const known = mediaTypes[block.type] ?? []
    const message = `${block.type}.source.base64.media_type: Input should be '${known.join("', '")}'`
    demand(known.includes(block.source.media_type), "media type", message)
  }
  if (block.type === "tool_use") {
    demand(/^[\w-]+$/.test(block.id), "call id", "tool_use.id: String should match pattern '^[a-zA-Z0-9_-]+$'")
    demand(block.name, "call name", "tool_use.name: String should have at least 1 character")
    demand(block.name.length <= 200, "call name", "tool_use.name: String should have at most 200 characters")
    demand(isObject(block.input), "object arguments", "tool_use.input: Input should be a valid dictionary")
  }
  if (block.type === "tool_result" && block.is_error)
    demand(block.content?.length, "no empty error", "tool_result: content cannot be empty if `is_error` is true")
}

// Reports, all of them. Prefill is on the page "API errors" in the Claude docs.
const checkTurns = (body: Wire) => {
  for (const [index, { content }] of list(body.messages).entries())
    demand(content?.length, "no empty turn", `messages.${index}: all messages must have non-empty content`)
  const turns = turnsOf(body)
  demand(
    turns.at(-1)?.role === "user",
    "no prefill",
    "This model does not support assistant message prefill. The conversation must end with a user message."
  )
  const ids = turns.map(({ content }) => ofType(content, "tool_use").map((call) => call.id))
  demand(!repeated(ids.flat()), "unique call ids", "messages: `tool_use` ids must be unique")
  for (const [index, { content }] of turns.entries()) {
    const asked = ids[index - 1] ?? []
    const leading = content.slice(0, asked.length).map((block) => block.tool_use_id)
    const open = asked.filter((id) => !leading.includes(id))
    demand(
      open.length === 0,
      "pairing",
      `messages.${index - 1}: \`tool_use\` ids were found without \`tool_result\` blocks immediately after: ${open}`
    )
    demand(
      ofType(content, "tool_result").length === asked.length,
      "pairing",
      `messages.${index}: unexpected \`tool_use_id\` found in \`tool_result\` blocks`
    )
  }
}

// getModelCapabilities in @ai-sdk/anthropic for the newest models, and reports for a budget.
const checkThinking = ({ max_tokens, thinking, tool_choice }: Wire, alwaysThinks: boolean) => {
  const hasBudget = thinking?.type === "enabled"
  demand(
    !alwaysThinks || !["enabled", "disabled"].includes(thinking?.type),
    "adaptive thinking",
    `"thinking.type.${thinking?.type}" is not supported for this model.`
  )
  demand(
    !(alwaysThinks || hasBudget) || !["any", "tool"].includes(tool_choice?.type),
    "no forced call",
    "Thinking may not be enabled when tool_choice forces tool use."
  )
  if (!hasBudget) return
  const budget = thinking.budget_tokens
  demand(budget >= 1024, "thinking budget", "thinking.budget_tokens: Input should be greater than or equal to 1024")
  demand(max_tokens > budget, "thinking budget", "`max_tokens` must be greater than `thinking.budget_tokens`.")
}

/** Every rule of the Messages API but those for signatures. */
export const checkMessages = (body: Wire, alwaysThinks: boolean): void => {
  // Reports.
  demand(!hasLoneSurrogate(body), "no lone surrogate", "The request body is not valid JSON: no low surrogate in string")
  checkThinking(body, alwaysThinks)
  checkTools(list(body.tools))
  if (body.output_config?.format) checkFormat(body.output_config.format.schema)
  checkTurns(body)
  const outer = [...blocksOf(body.system), ...turnsOf(body).flatMap((turn) => turn.content)]
  const blocks = [...outer, ...ofType(outer, "tool_result").flatMap((result) => list(result.content))]
  blocks.forEach(checkBlock)
  // get-cache-control.ts in @ai-sdk/anthropic.
  const marks = [body, ...list(body.tools), ...blocks].filter((each) => each.cache_control).length
  demand(marks <= 4, "cache marks", `A maximum of 4 blocks with cache_control may be provided. Found ${marks}.`)
}
