import * as Schema from "effect/Schema"
import { TokenUsage } from "./Usage.ts"

const message = Schema.String

/** The key is missing or was rejected. */
export class ModelUnauthorized extends Schema.TaggedError<ModelUnauthorized>()("ModelUnauthorized", { message }) {}

/** The model declined to answer. The call was still billed. */
export class ModelRefusal extends Schema.TaggedError<ModelRefusal>()("ModelRefusal", {
  message,
  usage: Schema.optional(TokenUsage)
}) {}

/** The request does not fit the model's window. */
export class ContextOverflow extends Schema.TaggedError<ContextOverflow>()("ContextOverflow", { message }) {}

/** The request was turned down for a reason that sending it again won't mend. */
export class ModelRejected extends Schema.TaggedError<ModelRejected>()("ModelRejected", { message }) {}

/** The call was not served, and cost nothing: a 429, a 5xx or no connection. `retryAfter` is in milliseconds. */
export class ModelUnavailable extends Schema.TaggedError<ModelUnavailable>()("ModelUnavailable", {
  message,
  retryAfter: Schema.optional(Schema.Number)
}) {}

/** The request went out and no whole reply came back, so its cost is unknown: a reset, silence or garbled data. */
export class ModelReplyLost extends Schema.TaggedError<ModelReplyLost>()("ModelReplyLost", { message }) {}

export type ModelError =
  | ModelUnauthorized
  | ModelRefusal
  | ContextOverflow
  | ModelRejected
  | ModelUnavailable
  | ModelReplyLost
