import * as Predicate from "effect/Predicate"
import { dig } from "../Faults.ts"

interface Issue {
  readonly path: ReadonlyArray<string>
  readonly message: string
}

const spelling = (name: string) => name.replace(/[\s_-]/g, "").toLowerCase()

/**
 * The fields that differ from a declared one only by case or separators. The engine refuses unknown fields, but not
 * where the schema allows others, and there the server would ignore `dry_run` for `dryRun`.
 */
export const misspelt = (schema: unknown, value: unknown, path: Issue["path"] = []): ReadonlyArray<Issue> => {
  if (Array.isArray(value)) {
    return value.flatMap((item, index) => misspelt(dig(schema, "items"), item, [...path, String(index)]))
  }
  const properties = dig(schema, "properties")
  if (!Predicate.isRecord(properties) || !Predicate.isRecord(value)) return []
  return Object.entries(value).flatMap(([name, field]) => {
    if (Object.hasOwn(properties, name)) return misspelt(properties[name], field, [...path, name])
    const meant = Object.keys(properties).find((each) => spelling(each) === spelling(name))
    return meant === undefined
      ? []
      : [{ path: [...path, name], message: `is unexpected. Write ${JSON.stringify(meant)}` }]
  })
}
