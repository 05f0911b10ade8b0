// An answer's Schema, in the form in which a provider can enforce it.
import type { Model } from "@effect-swarm/core"
import * as Record from "effect/Record"
import type { Dialect } from "../Dialects.ts"
import { partsOf, type Plain, plainSchema, unionOf } from "./Schemas.ts"

export interface Format {
  readonly schema: Plain
  readonly isStrict: boolean
  /** Whether the answer is asked for inside an object, as providers want one at the root. */
  readonly isWrapped: boolean
}

const wrapper = "json_answer"

/** Anthropic documents 24, and its SDK says that compiling the grammar fails from 11. */
const mostOptional = 10

/** A grammar makes an object of a value that has no type. */
const isTyped = ({ $ref, anyOf, type }: Plain) => (type ?? anyOf ?? $ref) !== undefined

/** A hosted provider would let a record be only `{}`. */
const isClosed = ({ additionalProperties, type }: Plain) => type !== "object" || additionalProperties === false

const optionalIn = ({ properties = {}, required = [] }: Plain) =>
  Object.entries(properties).flatMap(([name, field]) => (required.includes(name) ? [] : [field]))

const takesNull = (field: Plain) => (field.anyOf ?? [field]).some(({ type }) => type === "null")

/** Every field is required, and an optional one takes `null`, which the engine reads as absent. */
const strict = (schema: Plain): Plain => {
  const { $defs, anyOf, items, properties, required = [] } = schema
  const fieldOf = (field: Plain, name: string) =>
    required.includes(name) ? strict(field) : unionOf([strict(field), { type: "null" }])
  return {
    ...schema,
    ...(anyOf && { anyOf: anyOf.map(strict) }),
    ...(items && { items: strict(items) }),
    ...(properties && { properties: Record.map(properties, fieldOf), required: Object.keys(properties) }),
    ...($defs && { $defs: Record.map($defs, strict) })
  }
}

const wrapped = ({ $defs, ...schema }: Plain): Plain => ({
  type: "object",
  properties: { [wrapper]: schema },
  required: [wrapper],
  additionalProperties: false,
  ...($defs && { $defs })
})

/** Nothing, if enforcing it would rule out an answer that the Schema takes. */
export const formatOf = (outputSchema: object, dialect: Dialect): Format | undefined => {
  const { outputStyle: style } = dialect
  const limits = style === "closed" ? [] : dialect.schemaLimits.filter((name) => /^(min|max|exclusive)/.test(name))
  const plain = plainSchema(outputSchema, { schemaLimits: limits, showsLimits: true, takesUntyped: true })
  const isWrapped = plain.type !== "object"
  const schema = isWrapped ? wrapped(plain) : plain
  const parts = partsOf(schema)
  const optional = parts.flatMap(optionalIn)
  if (!parts.every(isTyped)) return undefined
  if (parts.every(isClosed)) {
    if (style === "closed" && !schema.$defs && optional.length <= mostOptional)
      return { schema, isStrict: true, isWrapped }
    // A field that may be absent or null could no longer be absent.
    if (style !== "closed" && !optional.some(takesNull)) return { schema: strict(schema), isStrict: true, isWrapped }
  }
  return style === "any" ? { schema, isStrict: false, isWrapped } : undefined
}

const opening = new RegExp(`(?<=^|</think>)\\s*\\{\\s*"${wrapper}"\\s*:`)

/** Takes the answer out of its object as text, so that it keeps its digits. */
export const unwrapped = (part: Model.AssistantPart): Model.AssistantPart => {
  if (part.type !== "text" || !opening.test(part.text) || !part.text.trimEnd().endsWith("}")) return part
  return { ...part, text: part.text.trimEnd().slice(0, -1).replace(opening, "").trim() }
}

/** Passes a streamed answer on without the object around it. A brace is held back until more follows. */
export const unwrapping = (onText: (piece: string) => void): ((piece: string) => void) => {
  let held = ""
  let isWrapped: boolean | undefined
  return (piece) => {
    held += piece
    if (isWrapped === undefined) {
      if (held.length < 100 && `{"${wrapper}":`.startsWith(held.replace(/\s/g, ""))) return
      isWrapped = opening.test(held)
      if (isWrapped) held = held.replace(opening, "").trimStart()
    }
    const shown = isWrapped ? held.trimEnd().replace(/\}$/, "").trimEnd() : held
    held = held.slice(shown.length)
    if (shown !== "") onText(shown)
  }
}
