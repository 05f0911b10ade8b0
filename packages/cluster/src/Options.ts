import { InvalidInput } from "@effect-swarm/core"
import { SchemaErrors } from "@effect-swarm/core/internal"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Redacted from "effect/Redacted"
import * as Schema from "effect/Schema"

export interface Database {
  /** The Postgres database in which drivers and runners find each other. */
  readonly url: string | Redacted.Redacted
  /** `effect_swarm` by default. Each schema is a cluster of its own. */
  readonly schema?: string | undefined
}

export interface Options extends Database {
  /** How long a runner may be silent before its attempts count as lost. Defaults to 10 seconds. */
  readonly runnerTimeout?: Duration.DurationInput | undefined
}

export interface RunnerOptions extends Database {
  /** The most attempts that it runs at once. Defaults to 20. */
  readonly capacity?: number | undefined
  /** A binding with `runOn` runs only on the runners that name its group. */
  readonly groups?: ReadonlyArray<string> | undefined
  /** The address that it listens on, and that drivers connect to. Defaults to `127.0.0.1`. */
  readonly host?: string | undefined
  /** Defaults to any free port. */
  readonly port?: number | undefined
}

const orElse = <A, I>(schema: Schema.Schema<A, I>, value: A, expected: string) =>
  Schema.optionalWith(schema.annotations({ message: () => ({ message: expected, override: true }) }), {
    default: () => value
  })

const Url = Schema.declare((url): url is Database["url"] => typeof url === "string" || Redacted.isRedacted(url), {
  message: () => "must be a Postgres URL"
})

const Millis = Schema.transform(Schema.Any, Schema.Number, {
  decode: (input) => Option.match(Duration.decodeUnknown(input), { onNone: () => NaN, onSome: Duration.toMillis }),
  encode: (millis) => millis
})

const database = {
  url: Url,
  // @effect/cluster would read a dot as the end of the schema's name.
  schema: orElse(Schema.String.pipe(Schema.pattern(/^[^.]+$/)), "effect_swarm", "must be a name without a dot")
}

/** A `Database` that has been checked. */
export type Located = Schema.Struct.Type<typeof database>

const DriverSettings = Schema.Struct({
  ...database,
  runnerTimeout: orElse(Millis.pipe(Schema.between(100, 3_600_000)), 10_000, "must be from 100 ms to an hour")
})
export type DriverSettings = typeof DriverSettings.Type

const RunnerSettings = Schema.Struct({
  ...database,
  capacity: orElse(Schema.Int.pipe(Schema.positive()), 20, "must be a whole number above 0"),
  groups: orElse(Schema.Array(Schema.NonEmptyString), [], "must be a list of names"),
  host: orElse(
    Schema.String.pipe(Schema.pattern(/[^0.:]/)),
    "127.0.0.1",
    "must be one address of this machine, since drivers connect to it"
  ),
  port: orElse(Schema.Int.pipe(Schema.between(0, 65_535)), 0, "must be a whole number from 0 to 65535")
})
export type RunnerSettings = typeof RunnerSettings.Type

const checker =
  <A, I>(subject: string, schema: Schema.Schema<A, I>) =>
  (options: Database): Effect.Effect<A, InvalidInput> =>
    Effect.mapError(Schema.decodeUnknown(schema, { onExcessProperty: "error" })({ ...options }), (error) => {
      const fault = SchemaErrors.explain(error, SchemaErrors.showOption)
      // A key inside an option may be secret.
      const issues = SchemaErrors.issuesOf(error).map(({ message, path }) => ({ path: path.slice(0, 1), message }))
      return new InvalidInput({ message: `${subject} option ${fault}.`, issues })
    })

export const checkDriver = checker("The cluster's", DriverSettings)

export const checkRunner = checker("The runner's", RunnerSettings)
