// "Reports" are the API's own messages, as its users quote them.
import type { Wire } from "./neutral.ts"
import { demand } from "./provider.ts"
import { danglingIn, hasLoop, hasType, nodesOf } from "./schemas.ts"
import { claimsOf, isObject, list } from "./wire.ts"

export const isGemini3 = (model: string): boolean => !/gemini-2/.test(model)

// `Schema` in the API reference.
const fields = (
  "type format title description nullable enum items minItems maxItems properties required minProperties " +
  "maxProperties minLength maxLength pattern example anyOf propertyOrdering default minimum maximum"
).split(" ")

/** `parameters` and `responseSchema`, which are read as a protocol buffer. The messages are from reports. */
const checkOpenApiSchema = (schema: Wire, at: string) => {
  const unreadable = (name: unknown, why: string) =>
    `Invalid JSON payload received. Unknown name "${name}" at '${at}': ${why}.`
  const notList = "Proto field is not repeating, cannot start list"
  for (const node of nodesOf(schema)) {
    const unknown = Object.keys(node).find((key) => !fields.includes(key))
    demand(!unknown, "schema keywords", unreadable(unknown, "Cannot find field"))
    demand(!Array.isArray(node.type), "one type", unreadable("type", notList))
    demand(!Array.isArray(node.items), "one items schema", unreadable("items", notList))
    demand(!hasType(node, "array") || node.items, "one items schema", `* ${at}.items: missing field.`)
    const areStrings = list(node.enum).every((value) => typeof value === "string")
    demand(areStrings, "enum of strings", `Invalid value at '${at}.enum' (TYPE_STRING)`)
    const areDefined = list(node.required).every((key) => node.properties?.[key])
    demand(areDefined, "required is defined", `* ${at}.required: property is not defined`)
  }
}

/** What a value of this schema can't do without. Reports show that another member of a union is no way out. */
const neededBy = (node: Wire): Array<Wire> => {
  const members = [...list(node.anyOf), ...list(node.oneOf), ...list(node.allOf)]
  if ([node, ...members].some((each) => hasType(each, "null"))) return []
  const required = list(node.required).map((key) => node.properties?.[key])
  return [...members, ...required, node.additionalProperties, node.minItems > 0 && node.items]
}

/** `parametersJsonSchema` and `responseJsonSchema`, where keywords that Gemini lacks are ignored. Reports. */
export const checkJsonSchema = (schema: Wire): void => {
  const hasTuple = nodesOf(schema).some((node) => Array.isArray(node.items))
  demand(!hasTuple, "one items schema", "schema at items must be a boolean or an object")
  demand(!danglingIn(schema), "references", `reference to undefined schema at ${danglingIn(schema)}`)
  demand(
    !hasLoop(schema, neededBy),
    "no required loop",
    "ref loops are only supported if they include optional or nullable property values, or a potentially-zero-length array items, but a ref loop of required fields was found"
  )
}

// `FunctionDeclaration` in the API reference, and reports for a name's start and an object without properties.
export const checkDeclaration = ({ name, parameters, parametersJsonSchema }: Wire, index: number): void => {
  const at = `GenerateContentRequest.tools[0].function_declarations[${index}]`
  demand(/^[a-zA-Z_][\w.:-]{0,127}$/.test(name), "tool name", `* ${at}.name: Invalid function name.`)
  if (parameters) checkOpenApiSchema(parameters, `${at}.parameters`)
  if (parametersJsonSchema) checkJsonSchema(parametersJsonSchema)
  const schema = parameters ?? parametersJsonSchema
  demand(!schema || hasType(schema, "object"), "object root", `* ${at}: parameters must describe an object`)
  demand(
    !parameters || Object.keys(parameters.properties ?? {}).length > 0,
    "root properties",
    `* ${at}.parameters.properties: should be non-empty for OBJECT type`
  )
}

// `GenerationConfig` in the API reference, and reports for function calling.
export const checkOutput = (config: Wire, model: string, hasTools: boolean): void => {
  const { responseJsonSchema, responseMimeType, responseSchema } = config
  const isJson = responseMimeType === "application/json"
  demand(isJson || !(responseSchema ?? responseJsonSchema), "response type", "A schema needs a response_mime_type.")
  demand(
    !isJson || !hasTools || isGemini3(model),
    "no JSON with tools",
    "Function calling with a response mime type: 'application/json' is unsupported"
  )
  if (responseSchema) checkOpenApiSchema(responseSchema, "generation_config.response_schema")
  if (responseJsonSchema) checkJsonSchema(responseJsonSchema)
}

/** "Thought signatures" in the Gemini docs. `needed` names a step's first call, if that step is in the current turn. */
export const checkSignature = (signature: string | undefined, needed: string | undefined): void => {
  const skip = "skip_thought_signature_validator"
  demand(
    signature || needed === undefined,
    "signed call",
    `Function call is missing a thought_signature in functionCall parts. Additional data, function call \`${needed}\`.`
  )
  const isGood = !signature || [skip, btoa(skip)].includes(signature) || claimsOf("google", signature)
  demand(isGood, "signature", "Corrupted thought signature.")
}

export const partsOf = (turn: Wire, kind: string): Array<Wire> => list(turn?.parts).flatMap((part) => part[kind] ?? [])

const readable = /^(image\/(png|jpeg|webp|heic|heif|gif)|application\/pdf|(audio|video|text)\/.*)$/

// Reports. For media in a response, also appendLegacyToolResultParts in @ai-sdk/google.
const checkPart = (part: Wire, model: string) => {
  const { functionCall, functionResponse, inlineData, text, thoughtSignature } = part
  demand(
    text || functionCall || functionResponse || inlineData || (text === "" && thoughtSignature),
    "no empty part",
    "* GenerateContentRequest.contents.parts.data: required oneof field 'data' must have one initialized field"
  )
  for (const { name } of [functionCall, functionResponse].filter(Boolean))
    demand(name, "call name", "* GenerateContentRequest.contents.parts.function_response.name: Name cannot be empty.")
  demand(isObject(functionCall?.args ?? {}), "object arguments", "Invalid value at 'function_call.args'")
  demand(
    isGemini3(model) || !functionResponse?.parts?.length,
    "no media in a response",
    "Multimodal function responses are not supported for this model."
  )
  for (const { mimeType } of [inlineData ?? [], partsOf(functionResponse, "inlineData")].flat())
    demand(readable.test(mimeType), "media type", `Unsupported MIME type: ${mimeType}`)
  checkSignature(thoughtSignature, undefined)
}

// Reports.
export const checkContents = (contents: Array<Wire>, model: string): void => {
  const count = (index: number, kind: string) => partsOf(contents[index], kind).length
  const current = contents.findLastIndex(({ role }, index) => role === "user" && !count(index, "functionResponse"))
  for (const [index, { parts, role }] of contents.entries()) {
    demand(parts?.length, "no empty turn", `* GenerateContentRequest.contents[${index}].parts: must not be empty.`)
    for (const part of parts) checkPart(part, model)
    const [asked, answered] = [count(index - 1, "functionCall"), count(index, "functionResponse")]
    demand(
      asked > 0 || answered === 0,
      "turn order",
      "Please ensure that function response turn comes immediately after a function call turn."
    )
    demand(
      asked === answered,
      "one response for each call",
      "Please ensure that the number of function response parts is equal to the number of function call parts of the function call turn."
    )
    const first = list(parts).find((part) => part.functionCall)
    if (!first) continue
    demand(
      role === "model" && contents[index - 1]?.role === "user",
      "turn order",
      "Please ensure that function call turn comes immediately after a user turn or after a function response turn."
    )
    if (isGemini3(model) && index > current) checkSignature(first.thoughtSignature, first.functionCall.name)
  }
  demand(
    contents.at(-1)?.role === "user",
    "turn order",
    "Please ensure that single turn requests end with a user role."
  )
}
