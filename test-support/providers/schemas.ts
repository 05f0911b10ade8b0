import { Ajv } from "ajv"
import { Ajv2020 } from "ajv/dist/2020.js"
import type { Wire } from "./neutral.ts"
import { isObject } from "./wire.ts"

const maps = ["properties", "patternProperties", "$defs", "definitions"]
const others = ["items", "prefixItems", "additionalItems", "additionalProperties", "anyOf", "oneOf", "allOf", "not"]

const childrenOf = (schema: Wire): Array<Wire> =>
  [...maps.flatMap((key) => Object.values(schema[key] ?? {})), ...others.flatMap((key) => schema[key])].filter(isObject)

/** A schema and every schema inside it. References are not followed. */
export const nodesOf = (schema: Wire): Array<Wire> =>
  isObject(schema) ? [schema, ...childrenOf(schema).flatMap(nodesOf)] : []

export const hasType = (schema: Wire, type: string): boolean =>
  [schema?.type].flat().some((each) => String(each).toLowerCase() === type)

export const keywordIn = (schema: Wire, keywords: ReadonlyArray<string>) => keywords.find((key) => key in schema)

/** What a reference within `root` points at. */
export const resolve = (root: Wire, reference: string): Wire => {
  const [start, ...steps] = decodeURIComponent(reference).split("/")
  if (start !== "#") return undefined
  return steps.reduce((node, step) => node?.[step.replaceAll("~1", "/").replaceAll("~0", "~")], root)
}

export const danglingIn = (root: Wire): string | undefined =>
  nodesOf(root).find(({ $ref }) => $ref !== undefined && resolve(root, $ref) === undefined)?.$ref

/** Whether some schema leads back to itself, through references and the children that `next` gives. */
export const hasLoop = (root: Wire, next: (schema: Wire) => Array<Wire> = childrenOf): boolean => {
  const cleared = new Set<Wire>()
  const loops = (node: Wire, above: ReadonlyArray<Wire>): boolean => {
    if (!isObject(node) || cleared.has(node)) return false
    if (above.includes(node)) return true
    const below = node.$ref === undefined ? next(node) : [resolve(root, node.$ref)]
    if (below.some((child) => loops(child, [...above, node]))) return true
    cleared.add(node)
    return false
  }
  return nodesOf(root).some((node) => loops(node, []))
}

const [draft7, draft2020] = [new Ajv(), new Ajv2020()]

export const isDraft7 = (schema: Wire) => draft7.validate("http://json-schema.org/draft-07/schema", schema)

export const isDraft2020 = (schema: Wire) => draft2020.validate("https://json-schema.org/draft/2020-12/schema", schema)

/** `value` as a model that is held to `schema` writes it: in the wrapper that it asks for, and with null for a gap. */
export const conform = (value: Wire, schema: Wire, root: Wire = schema): Wire => {
  if (!isObject(schema) || value === null) return value
  if (schema.$ref) return conform(value, resolve(root, schema.$ref), root)
  const members: Array<Wire> | undefined = schema.anyOf ?? schema.oneOf
  if (members)
    return conform(
      value,
      members.find((member) => !hasType(member, "null")),
      root
    )
  if (Array.isArray(value) && hasType(schema, "array")) return value.map((item) => conform(item, schema.items, root))
  const fields = Object.entries(schema.properties ?? {})
  const [only] = fields
  if (only === undefined) return value
  if (fields.length === 1 && !(isObject(value) && only[0] in value)) return { [only[0]]: conform(value, only[1], root) }
  return Object.fromEntries(
    fields
      .filter(([key]) => key in value || schema.required?.includes(key))
      .map(([key, field]) => [key, conform(value[key] ?? null, field, root)])
  )
}
