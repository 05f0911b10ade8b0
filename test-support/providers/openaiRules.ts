// "Reports" are the API's own messages, as its users quote them.
import type { Wire } from "./neutral.ts"
import { demand } from "./provider.ts"
import { danglingIn, hasType, keywordIn, nodesOf } from "./schemas.ts"
import { mediaTypeOf } from "./wire.ts"

const unsupported = ["oneOf", "allOf", "not", "dependentRequired", "dependentSchemas", "if", "then", "else"]
const formats = ["date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"]

/** The schema of a function or of the answer. `subject` names it in the message. */
export const checkSchema = (schema: Wire, isStrict: boolean, subject: string): void => {
  const hold = (holds: unknown, rule: string, message: string) =>
    demand(holds, rule, `Invalid schema for ${subject}: ${message}`)
  // Reports.
  hold(schema?.type === "object", "object root", `schema must be a JSON Schema of 'type: "object"'.`)
  hold(
    !keywordIn(schema, ["oneOf", "anyOf", "allOf", "enum", "not"]),
    "no union at the root",
    "schema must have type 'object' and not have 'oneOf'/'anyOf'/'allOf'/'enum'/'not' at the top level."
  )
  hold(schema.properties, "root properties", "In context=(), object schema missing properties.")
  for (const node of nodesOf(schema)) {
    hold(!Array.isArray(node.items), "one items schema", "items is not of type 'object', 'boolean'.")
    hold(!hasType(node, "array") || node.items !== undefined, "one items schema", "array schema missing items.")
  }
  if (!isStrict) return

  // "Supported schemas" in the Structured Outputs guide, and reports for `$ref` and `type`.
  hold(!danglingIn(schema), "strict: references", "reference can only point to definitions of the schema.")
  for (const node of nodesOf(schema)) {
    const keyword = keywordIn(node, unsupported)
    hold(!keyword, "strict: keywords", `'${keyword}' is not permitted.`)
    hold(!node.format || formats.includes(node.format), "strict: keywords", `'${node.format}' is not a valid format.`)
    hold(!node.$ref || Object.keys(node).length === 1, "strict: references", "$ref cannot have keywords.")
    hold(keywordIn(node, ["type", "anyOf", "$ref"]), "strict: types", "schema must have a 'type' key.")
    if (!hasType(node, "object")) continue
    hold(
      node.additionalProperties === false,
      "strict: closed objects",
      "'additionalProperties' is required to be supplied and to be false."
    )
    const missing = Object.keys(node.properties ?? {}).find((key) => !node.required?.includes(key))
    hold(
      missing === undefined,
      "strict: all required",
      `'required' is required to be supplied and to be an array including every key in properties. Missing '${missing}'.`
    )
  }
}

// Reports, here and below.
export const checkName = (name: string, at: string): void =>
  demand(
    /^[\w-]+$/.test(name),
    "name",
    `Invalid '${at}': string does not match pattern. Expected a string that matches the pattern '^[a-zA-Z0-9_-]+$'.`
  )

export const checkTool = ({ name, parameters, strict }: Wire, index: number): void => {
  checkName(name, `tools[${index}].name`)
  if (parameters) checkSchema(parameters, strict === true, `function '${name}'`)
}

export const checkFormat = ({ name, schema, strict }: Wire): void => {
  checkName(name ?? "", "text.format.name")
  checkSchema(schema, strict === true, `response_format '${name}'`)
}

export const checkCallId = (id: string, at: string): void =>
  demand(id.length <= 64, "call id", `Invalid '${at}': string too long. Expected a string with maximum length 64.`)

export const checkImage = (url: string): void =>
  demand(
    /^image\/(jpeg|png|gif|webp)$/.test(mediaTypeOf(url)),
    "media type",
    "The image data you provided does not represent a valid image."
  )

export const checkLimit = (tokens = Infinity): void =>
  demand(
    tokens >= 16,
    "output limit",
    `Invalid 'max_output_tokens': integer below minimum value. Expected a value >= 16, but got ${tokens} instead.`
  )
