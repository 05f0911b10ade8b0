// What several groups of routes have in their paths and queries.
import * as HttpApiSchema from "@effect/platform/HttpApiSchema"
import * as OpenApi from "@effect/platform/OpenApi"
import * as Schema from "effect/Schema"
import { IdInPath, IdInQuery, optional } from "../contract/Encodings.ts"

const { String: Text, Struct } = Schema

export const whole = (least: number, most: number) =>
  Schema.NumberFromString.pipe(Schema.int(), Schema.between(least, most))

const Sequence = whole(0, Number.MAX_SAFE_INTEGER)
export const paging = { cursor: optional(Text), limit: optional(whole(1, 1000)) }
export const search = optional(Text.pipe(Schema.maxLength(1024)))
export const scope = IdInQuery
/** A scope that is undefined by mistake must not list every scope. */
export const inAnyScope = { scope: Schema.optionalWith(scope, { exact: true }) }
/** With `uid`, a later run that has the same id is not found. */
export const run = { scope, uid: optional(Text) }
export const inScope = Struct(run)
export const position = { ...run, afterSequence: optional(Sequence) }

export const runId = HttpApiSchema.param("runId", IdInPath)
export const taskId = HttpApiSchema.param("taskId", IdInPath)
export const scheduleId = HttpApiSchema.param("scheduleId", IdInPath)

export const summary = (text: string) => OpenApi.annotations({ summary: text })

export const created = { status: 201 }
