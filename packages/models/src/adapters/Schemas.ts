// Providers and local servers each take their own part of JSON Schema. This writes a Schema in the part that they share.
import * as Predicate from "effect/Predicate"
import { unescape } from "node:querystring"
import type { Traits } from "../Dialects.ts"
import { dig } from "../Faults.ts"

/** It has one `type`, or `anyOf`, or the `$ref` of a recursive Schema, or else takes anything. */
export interface Plain {
  readonly type?: string
  readonly description?: string
  readonly enum?: ReadonlyArray<unknown>
  readonly anyOf?: ReadonlyArray<Plain>
  readonly items?: Plain
  readonly properties?: Readonly<Record<string, Plain>>
  readonly required?: ReadonlyArray<string>
  readonly additionalProperties?: Plain | false
  readonly $ref?: string
  readonly $defs?: Readonly<Record<string, Plain>>
}

type Given = Record<string, unknown>
type Limits = Pick<Traits, "schemaLimits" | "showsLimits" | "takesUntyped" | "nullableLoops">

const numberLimits = ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"]

const limitsByType: Record<string, ReadonlyArray<string>> = {
  number: numberLimits,
  integer: numberLimits,
  string: ["minLength", "maxLength", "pattern", "format"],
  array: ["minItems", "maxItems", "uniqueItems"],
  object: ["minProperties", "maxProperties", "propertyNames"]
}

/** A server that makes a grammar of a Schema writes out each repeat, and refuses too many. */
const mostRepeats = 1000

/** References are written out until the Schema has this many parts, as each level of them can double it. */
const mostParts = 2000

const scalarsAndObjects = ["string", "number", "boolean", "object"].map((type) => ({ type }))

const anyValue: Plain = {
  anyOf: [...scalarsAndObjects, { type: "array", items: { anyOf: scalarsAndObjects } }, { type: "null" }]
}

const isSendable = (limit: string, value: unknown) => {
  if (limit === "default") return true
  if (limit === "pattern" || limit === "format") return Predicate.isString(value) && !/\(\?[=!<]|\\[pP]/.test(value)
  return Predicate.isNumber(value) && (!/Length|Items/.test(limit) || value <= mostRepeats)
}

const recordOf = (value: unknown): Given => (Predicate.isRecord(value) ? value : {})
const listOf = (value: unknown): ReadonlyArray<unknown> => (Array.isArray(value) ? value : [])

const distinct = <A>(items: ReadonlyArray<A>) => [
  ...new Map(items.map((item) => [JSON.stringify(item), item])).values()
]

const typeOf = (value: unknown) =>
  value === null ? "null" : Array.isArray(value) ? "array" : Number.isInteger(value) ? "integer" : typeof value

const described = (schema: Plain, ...notes: ReadonlyArray<unknown>): Plain => {
  const description = distinct([...notes, schema.description].filter(Predicate.isString)).join(" ")
  return description === "" || schema.$ref ? schema : { ...schema, description }
}

export const unionOf = (members: ReadonlyArray<Plain>): Plain => {
  const [first = {}, ...others] = distinct(
    members.flatMap((member) => member.anyOf?.map((each) => described(each, member.description)) ?? [member])
  )
  return others.length === 0 ? first : { anyOf: [first, ...others] }
}

/** Both at once, as far as one object can say that. */
const merged = (a: Given, b: Given): Given => {
  const [ours, theirs] = [recordOf(a["properties"]), recordOf(b["properties"])]
  const shared = Object.keys(ours).filter((name) => Object.hasOwn(theirs, name))
  const both = Object.fromEntries(shared.map((name) => [name, { allOf: [ours[name], theirs[name]] }]))
  return {
    ...a,
    ...b,
    ...((a["properties"] ?? b["properties"]) !== undefined && { properties: { ...ours, ...theirs, ...both } }),
    required: [...listOf(a["required"]), ...listOf(b["required"])],
    allOf: [...listOf(a["allOf"]), ...listOf(b["allOf"])]
  }
}

const typesOf = (given: Given, values: ReadonlyArray<unknown> | undefined): ReadonlyArray<string> => {
  const declared = [given["type"]].flat().filter(Predicate.isString)
  const implied = values?.map(typeOf) ?? [
    ...(given["properties"] ? ["object"] : []),
    ...((given["items"] ?? given["prefixItems"]) ? ["array"] : [])
  ]
  const types = new Set(declared.length > 0 ? declared : implied)
  if (types.has("number")) types.delete("integer")
  if (types.size > 0 && given["nullable"] === true) types.add("null")
  return [...types]
}

export const plainSchema = (root: object, limits: Limits): Plain => {
  const { nullableLoops, schemaLimits, showsLimits, takesUntyped } = limits
  const names = new Map<unknown, string>()
  const $defs: Record<string, Plain> = {}
  let parts = 0

  const targetOf = (ref: string) =>
    ref.startsWith("#")
      ? dig(root, ...unescapeRef(ref).map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~")))
      : undefined

  const referenceTo = (target: unknown, ref: string): Plain => {
    if (!names.has(target)) {
      const name = `${(unescapeRef(ref).at(-1) ?? "Root").replace(/\W/g, "_")}${names.size || ""}`
      names.set(target, name)
      $defs[name] = visit(target, [target])
    }
    const reference = { $ref: `#/$defs/${names.get(target)}` }
    return nullableLoops ? { anyOf: [reference, { type: "null" }] } : reference
  }

  const itemsOf = (given: Given, path: ReadonlyArray<unknown>) => {
    const { additionalItems, items, prefixItems } = given
    const fixed = listOf(prefixItems ?? items).map((item) => visit(item, path))
    const rest = Array.isArray(items) ? additionalItems : items
    const more = rest === false || (rest === undefined && fixed.length > 0) ? [] : [visit(rest, path)]
    const order = fixed.map((item) => item.description ?? item.type ?? "a value").join("; ")
    return {
      schema: { items: unionOf([...fixed, ...more]) },
      limits: more.length === 0 ? { maxItems: fixed.length } : {},
      note: distinct([...fixed, ...more]).length > 1 ? `(In this order: ${order}.)` : undefined
    }
  }

  const fieldsOf = (given: Given, path: ReadonlyArray<unknown>): Plain => {
    const { additionalProperties: extra, patternProperties, required } = given
    const fields = Object.entries(recordOf(given["properties"])).filter(([, field]) => field !== false)
    const properties = Object.fromEntries(fields.map(([name, field]) => [name, visit(field, path)]))
    const others = [...Object.values(recordOf(patternProperties)), ...(extra ? [extra] : [])]
    const needed = distinct(listOf(required).filter(Predicate.isString)).filter((name) =>
      Object.hasOwn(properties, name)
    )
    return {
      // With an empty list of fields, a grammar allows only `{}`.
      ...((fields.length > 0 || extra === false) && { properties }),
      ...(needed.length > 0 && { required: needed }),
      ...(others.length > 0
        ? { additionalProperties: unionOf(others.map((other) => visit(other, path))) }
        : extra === false && { additionalProperties: false })
    }
  }

  const ofType = (
    given: Given,
    type: string,
    values: ReadonlyArray<unknown> | undefined,
    path: ReadonlyArray<unknown>
  ) => {
    const list = type === "array" ? itemsOf(given, path) : undefined
    const all: Given = { ...list?.limits, ...given }
    const stated = [...(limitsByType[type] ?? []), "default"].flatMap((name) =>
      all[name] === undefined ? [] : [[name, all[name]] as const]
    )
    const sent = stated.filter(([name, value]) => schemaLimits.includes(name) && isSendable(name, value))
    const told = stated.filter((limit) => !showsLimits || !sent.includes(limit))
    const choices = values?.filter(
      (value) => typeOf(value) === type || (type === "number" && Predicate.isNumber(value))
    )
    if (choices?.length === 0 && type !== "null") return []
    const schema: Plain = {
      type,
      ...(choices && /string|number|integer|boolean/.test(type) && { enum: distinct(choices) }),
      ...list?.schema,
      ...(type === "object" && fieldsOf(given, path)),
      ...Object.fromEntries(sent)
    }
    const note = told.map(([name, value]) => `${name}: ${JSON.stringify(value)}`).join(", ")
    return [described(schema, list?.note, note ? `(${note})` : undefined)]
  }

  /** `path` holds the targets of the references that led here. */
  const visit = (node: unknown, path: ReadonlyArray<unknown>): Plain => {
    parts++
    const { $ref, ...beside } = recordOf(node)
    if (Predicate.isString($ref)) {
      const target = targetOf($ref)
      if (target !== undefined && (path.includes(target) || parts > mostParts)) return referenceTo(target, $ref)
      return visit(merged(recordOf(target), beside), [...path, target])
    }
    const [member, ...members] = listOf(beside["allOf"])
    if (member !== undefined) return visit(merged(recordOf(member), { ...beside, allOf: members }), path)
    const { anyOf, oneOf, description, title, ...given } = beside
    const values = "const" in given ? [given["const"]] : Array.isArray(given["enum"]) ? given["enum"] : undefined
    const branches = listOf(anyOf ?? oneOf)
    const schema = unionOf(
      branches.length > 0
        ? branches.map((branch) => visit(merged(given, recordOf(branch)), path))
        : typesOf(given, values).flatMap((type) => ofType(given, type, values, path))
    )
    return described(takesUntyped || Object.keys(schema).length > 0 ? schema : anyValue, description ?? title)
  }

  const schema = visit(root, [root])
  return names.size > 0 ? { ...schema, $defs } : schema
}

export const partsOf = (schema: Plain): ReadonlyArray<Plain> => [
  schema,
  ...[
    ...(schema.anyOf ?? []),
    ...(schema.items ? [schema.items] : []),
    ...(schema.additionalProperties ? [schema.additionalProperties] : []),
    ...Object.values(schema.properties ?? {}),
    ...Object.values(schema.$defs ?? {})
  ].flatMap(partsOf)
]

const unescapeRef = (ref: string) => unescape(ref).split("/").slice(1)

/** A tool's parameters, which every provider wants as one object. Of a union, it has every member's fields. */
export const parametersOf = (parameters: object, limits: Limits): Plain => {
  const { anyOf, ...schema } = plainSchema(parameters, limits)
  if (schema.type === "object") return { properties: {}, ...schema }
  const members = (anyOf ?? []).filter(({ type }) => type === "object")
  const names = distinct(members.flatMap(({ properties = {} }) => Object.keys(properties)))
  const fieldsNamed = (name: string) =>
    members.flatMap(({ properties = {} }) => (Object.hasOwn(properties, name) ? (properties[name] ?? []) : []))
  const shapes = distinct(members.map(({ required = [] }) => required.join(", "))).filter(Boolean)
  return {
    ...described(
      {},
      schema.description,
      shapes.length > 1 ? `(Give one of these sets: ${shapes.join("; ")}.)` : undefined
    ),
    type: "object",
    properties: Object.fromEntries(names.map((name) => [name, unionOf(fieldsNamed(name))])),
    required: names.filter((name) => members.every(({ required }) => required?.includes(name))),
    ...(schema.$defs && { $defs: schema.$defs })
  }
}
