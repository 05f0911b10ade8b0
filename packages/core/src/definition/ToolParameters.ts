import * as Predicate from "effect/Predicate"

import * as Codec from "../values/Codec.ts"
import { memoize } from "../values/Memoize.ts"
import type { AnyTool } from "./Bindings.ts"

export const noParameters = { type: "object", properties: {}, additionalProperties: false }

/** Throws if the Schema has no JSON Schema. */
export const parametersOf = memoize(({ parameters }: AnyTool): Record<string, unknown> => {
  if (!parameters) return noParameters
  const jsonSchema = Codec.jsonSchemaOf(parameters)
  if (jsonSchema["$id"] === "/schemas/%7B%7D") return noParameters
  // A named Schema comes as a reference, and providers want the object itself at the top.
  const { $defs, $ref } = jsonSchema
  const named =
    typeof $ref === "string" && Predicate.isRecord($defs) && $defs[decodeURIComponent($ref.replace("#/$defs/", ""))]
  return Predicate.isRecord(named) ? { ...named, $defs } : jsonSchema
})
