import { InvalidInput } from "@effect-swarm/core"
import { SchemaErrors } from "@effect-swarm/core/internal"
import * as Duration from "effect/Duration"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import * as Schema from "effect/Schema"
import { nameOf, type Pool } from "./Pool.ts"
import * as Stored from "./rules/Schemas.ts"
import type { ModelChoice, Settings, Spec } from "./Types.ts"

/** Throws `InvalidInput`, as do the others here. It refuses unknown fields, as a misspelt limit would be no limit. */
export const check = <A, I>(schema: Schema.Schema<A, I>, value: unknown, subject: string): A =>
  Either.getOrThrowWith(
    Schema.decodeUnknownEither(schema, { onExcessProperty: "error" })(value),
    (error) =>
      new InvalidInput({ message: `${subject}: ${SchemaErrors.explain(error)}`, issues: SchemaErrors.issuesOf(error) })
  )

export const withoutUndefined = <A extends object>(fields: A): { [Name in keyof A]?: Exclude<A[Name], undefined> } =>
  Object.assign({}, ...Object.entries(fields).map(([name, value]) => value !== undefined && { [name]: value }))

export const AModel = Schema.declare((value): value is ModelChoice => Predicate.hasProperty(value, "generate"), {
  description: "a Model, as Models.make gives"
})

const Choice = Schema.Union(Schema.String, AModel)

const filled = (most: number) =>
  Schema.String.pipe(
    Schema.filter((text) => text.trim() !== "" || "It is blank. Fill it in."),
    Schema.maxLength(most)
  )

const GivenSpec = Schema.Struct({
  name: Schema.optional(filled(100)),
  role: filled(200),
  prompt: filled(4_000_000),
  subscriptions: Schema.optional(Schema.Array(Stored.Filter).pipe(Schema.maxItems(Stored.limits.filters))),
  model: Schema.optional(Choice),
  tier: Schema.optional(Stored.Tier)
})

export const specOf = (pool: Pool, given: Spec, subject: string): Stored.Spec => {
  const { model, ...spec } = check(GivenSpec, given, subject)
  return { ...spec, name: spec.name?.trim(), model: model === undefined ? undefined : nameOf(pool, model) }
}

const century = Duration.days(36_500)

const millisOf = (input: unknown, name: string) => {
  const duration = String(input).startsWith("-") || Number.isNaN(input) ? Option.none() : Duration.decodeUnknown(input)
  const message = 'Expected a duration, such as 500 or "5 seconds".'
  const fault = () =>
    new InvalidInput({ message: `The settings: ${name}: ${message}`, issues: [{ path: [name], message }] })
  return Duration.toMillis(Duration.min(Option.getOrThrowWith(duration, fault), century))
}

/** Without the definition's `pool`, a model can only be named, and the run checks the name. */
export const changesOf = (given: Settings, pool?: Pool): Stored.Changes => {
  const { claimTtl, tiers, turnDelay } = check(Schema.Object, given, "The settings") && given
  const named = (choice: ModelChoice | null | undefined, tier: string) =>
    pool && Schema.is(Stored.Tier)(tier) && Schema.is(AModel)(choice) ? nameOf(pool, choice) : choice
  const changes = {
    ...given,
    claimTtl: claimTtl === undefined ? undefined : millisOf(claimTtl, "claimTtl"),
    turnDelay: turnDelay === undefined ? undefined : millisOf(turnDelay, "turnDelay"),
    tiers: Predicate.isRecord(tiers)
      ? withoutUndefined(Record.map<string, ModelChoice | null | undefined, unknown>(tiers, named))
      : tiers
  }
  return check(Stored.Changes, withoutUndefined(changes), "The settings")
}
