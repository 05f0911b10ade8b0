import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import { quote } from "../domain/Limits.ts"
import type * as Stored from "../domain/Policy.ts"
import { Window } from "../domain/Policy.ts"
import { InvalidInput } from "../domain/RunErrors.ts"
import { toTaskError } from "../domain/TaskErrors.ts"
import * as Time from "../domain/Time.ts"
import { Budget, limitOf } from "../domain/Usage.ts"
import * as Narrow from "../machine/Narrow.ts"
import * as Codec from "../values/Codec.ts"
import { explain } from "../values/SchemaErrors.ts"
import type * as Options from "./TaskOptions.ts"

const { optional } = Schema

export const Count = Schema.Int.pipe(Schema.positive())

const Names = Schema.Array(Schema.String)

export const Policy = Schema.Struct({
  tools: optional(Names),
  models: optional(Names),
  needsApproval: optional(Names),
  maxSteps: optional(Count),
  deadline: optional(Schema.Union(Schema.ValidDateFromSelf, Time.Input))
})

const SharedBudgets = Schema.Array(
  Schema.Struct({
    key: Schema.String.pipe(Schema.maxLength(1024)),
    limit: Budget,
    window: optional(Window),
    warnAt: optional(Schema.Number.pipe(Schema.greaterThan(0), Schema.lessThanOrEqualTo(1)))
  })
)

/** Makes a check that throws `InvalidInput`. It refuses unknown fields, as a misspelt limit would be no limit. */
export const checker = <A, I>(schema: Schema.Schema<A, I>) => {
  const decode = Schema.decodeUnknownEither(schema, Codec.exact)
  return (value: unknown, subject: string): A =>
    Either.getOrThrowWith(decode(value), (error) => new InvalidInput({ message: `${subject}: ${explain(error)}` }))
}

export const policyOf = ({ deadline, ...policy }: Options.Policy = {}): Stored.Policy => ({
  ...policy,
  deadlineAt: deadline instanceof Date ? deadline.getTime() : undefined,
  deadlineAfter: deadline === undefined || deadline instanceof Date ? undefined : Time.millis(deadline)
})

const checkShared = checker(SharedBudgets)

const budgetsFor = (admission: (scope: string) => unknown, scope: string) =>
  Either.getOrThrowWith(
    Either.try(() => admission(scope)),
    (thrown) =>
      new InvalidInput({
        message: `The admission function threw for the scope ${quote(scope)}: ${toTaskError(thrown).message}`
      })
  )

/** Throws `InvalidInput`. */
export const admissionOf = (
  given: ReadonlyArray<Options.SharedBudget> | ((scope: string) => ReadonlyArray<Options.SharedBudget>) | undefined,
  scope: string
): ReadonlyArray<Stored.Admission> => {
  if (given === undefined) return []
  const budgets = checkShared(typeof given === "function" ? budgetsFor(given, scope) : given, "admission")
  return Narrow.admission(
    budgets.map(({ key, limit, warnAt, window }) => ({ key, window, limit: limitOf(limit), warnAt }))
  )
}

/** Runs checks that throw, as an Effect. */
export const validated = <A>(check: () => A): Effect.Effect<A, InvalidInput> =>
  Effect.try({
    try: check,
    catch: (thrown) =>
      thrown instanceof InvalidInput ? thrown : new InvalidInput({ message: toTaskError(thrown).message })
  })
