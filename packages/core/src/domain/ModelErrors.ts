import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { Advised } from "./Remedy.ts"
import { TokenUsage } from "./Usage.ts"

const said = Advised.fields

/** What a failed call used and cost, where the provider said. */
const billed = { ...said, usage: Schema.optional(TokenUsage), usd: Schema.optional(Schema.Number) }

/** The key is missing or was rejected. */
export class ModelUnauthorized extends Schema.TaggedError<ModelUnauthorized>()("ModelUnauthorized", said) {}

/** The model declined to answer. The call was still billed. */
export class ModelRefusal extends Schema.TaggedError<ModelRefusal>()("ModelRefusal", billed) {}

/** The request does not fit the model's window. It has a bill if the server cut the prompt, and answered anyway. */
export class ContextOverflow extends Schema.TaggedError<ContextOverflow>()("ContextOverflow", billed) {}

/** The request was turned down for a reason that sending it again won't mend. */
export class ModelRejected extends Schema.TaggedError<ModelRejected>()("ModelRejected", {
  ...said,
  outOfCredit: Schema.optional(Schema.Boolean)
}) {}

/** The call was not served, and cost nothing: a 429, a 5xx or no connection. `retryAfter` is in milliseconds. */
export class ModelUnavailable extends Schema.TaggedError<ModelUnavailable>()("ModelUnavailable", {
  ...said,
  retryAfter: Schema.optional(Schema.Number)
}) {}

/**
 * The request went out and no whole reply came back:
 * a reset, silence, garbled data, or a reply that the provider marked as failed. Without a bill, its cost is unknown.
 */
export class ModelReplyLost extends Schema.TaggedError<ModelReplyLost>()("ModelReplyLost", billed) {}

const all = [ModelUnauthorized, ModelRefusal, ContextOverflow, ModelRejected, ModelUnavailable, ModelReplyLost]

export type ModelError = InstanceType<(typeof all)[number]>

export const isModelError = (error: unknown): error is ModelError =>
  all.some(({ _tag }) => Predicate.isTagged(error, _tag))
