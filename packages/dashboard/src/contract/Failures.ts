import type { TaskError } from "@effect-swarm/core"
import { remedies } from "@effect-swarm/core/internal"
import * as HttpApiSchema from "@effect/platform/HttpApiSchema"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"

const statuses = {
  InvalidInput: 400,
  InvalidGraph: 400,
  ReplyTooLarge: 400,
  Unauthorised: 401,
  Forbidden: 403,
  RunNotFound: 404,
  TaskNotFound: 404,
  ScheduleNotFound: 404,
  RouteNotFound: 404,
  RunExists: 409,
  RunFinished: 409,
  RunNotFinished: 409,
  RequestRefused: 409,
  LeaseHeld: 409,
  VersionMismatch: 409,
  DefinitionMissing: 409,
  BodyTooLarge: 413,
  NotJson: 415,
  RunDamaged: 500,
  FormatTooNew: 500,
  DriverCrashed: 500,
  InternalError: 500,
  StoreError: 503,
  LeaseLost: 503,
  CommitUnknown: 503,
  SwarmClosed: 503
} as const

type Tag = keyof typeof statuses

/** The body of every error. The engine's errors keep their tags, messages and remedies. */
export type Failure<Tags extends Tag = Tag> = {
  [T in Tags]: { readonly _tag: T } & Pick<TaskError, "message" | "remedies">
}[Tags]

export const Failure: Schema.Schema<Failure> = Schema.make(
  Schema.Union(
    ...Object.entries(statuses).map(([tag, status]) =>
      Schema.Struct({ _tag: Schema.Literal(tag), message: Schema.String, remedies }).annotations(
        HttpApiSchema.annotations({ identifier: tag, status })
      )
    )
  ).ast
)

export const failure = <T extends Tag>(_tag: T, message: string, advice?: Failure["remedies"]): Failure<T> => ({
  _tag,
  message,
  ...(advice && { remedies: advice })
})

/** The engine's errors inherit their `message`, which a Schema would not look for. */
export const isFailure = (error: unknown): error is Failure =>
  Predicate.hasProperty(error, "_tag") && Object.hasOwn(statuses, String(error._tag))

export const statusOf = ({ _tag }: Pick<Failure, "_tag">): number => statuses[_tag]
