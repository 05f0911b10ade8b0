import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import { Limits } from "../domain/Limits.ts"
import { FilePart, TextPart } from "../domain/Message.ts"
import { isRateLimit, rateLimitForms } from "../domain/RateLimit.ts"
import { InvalidValue } from "../domain/TaskErrors.ts"
import type { Model, Reply } from "../ports/Model.ts"
import { isRetry, retryForms } from "../ports/Retries.ts"
import { formatCount, quote } from "../text/Format.ts"
import { memoize } from "../values/Memoize.ts"
import { explain } from "../values/SchemaErrors.ts"

// Anyone can write a Model, and what it gives ends up in the journal, so none of it is taken on trust.

const { Literal, optional, String: Text, Struct } = Schema

const Rate = Schema.NonNegative.pipe(Schema.finite())

const checker = <A, I>(schema: Schema.Schema<A, I>, what: string) => {
  const validate = Schema.validateEither(schema)
  return <Given>(model: Model, given: Given): Either.Either<Given, InvalidValue> =>
    Either.mapBoth(validate(given), {
      onRight: () => given,
      onLeft: (error) =>
        new InvalidValue({ message: `The model ${quote(String(model.id))} has a faulty ${what}: ${explain(error)}` })
    })
}

const checkFields = checker(
  Struct({
    id: Text,
    provider: Text,
    maxOutputTokens: Schema.NonNegativeInt,
    minOutputTokens: optional(Schema.NonNegativeInt),
    pageTokens: optional(Schema.NonNegativeInt),
    contextWindow: optional(Schema.Positive),
    rateLimit: optional(
      Schema.Unknown.pipe(Schema.filter((limit) => isRateLimit(limit) || `Expected ${rateLimitForms}`))
    ),
    retry: optional(Schema.Unknown.pipe(Schema.filter((retry) => isRetry(retry) || `Expected ${retryForms}`)))
  }),
  "definition"
)

export const checkModel = memoize((model: Model) => checkFields(model, model))

const rate = optional(Rate)
const Rates = Struct({ input: Rate, output: Rate, cacheRead: rate, cacheWrite: rate, reasoning: rate })

export const checkPrice = checker(Schema.UndefinedOr(Rates), "price")

const Part = Schema.Union(
  TextPart,
  FilePart,
  Struct({ type: Literal("reasoning"), text: Text }),
  Struct({ type: Literal("tool-call"), name: Text, arguments: Text }),
  Struct({ type: Literal("provider") })
)

const finish = Literal("stop", "length", "paused")
const checkParts = checker(Struct({ content: Schema.Array(Part), finish }), "reply")

export const checkReply = (model: Model, reply: Reply): Either.Either<Reply, InvalidValue> =>
  Either.flatMap(checkParts(model, reply), () => {
    const calls = reply.content.filter(({ type }) => type === "tool-call").length
    if (calls <= Limits.callsInReply) return Either.right(reply)
    const message = `The model's reply has ${formatCount(calls)} tool calls, and the limit is ${formatCount(Limits.callsInReply)}. None was run. Split the task.`
    return Either.left(new InvalidValue({ message }))
  })
