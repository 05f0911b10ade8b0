import * as Options from "@effect/cli/Options"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"

/** The flags that commands share. */
export interface Settings {
  readonly store?: string | undefined
  readonly scope?: string | undefined
  readonly model?: string | undefined
  readonly json: boolean
}

export const defaultScope = "default"

/** Every flag that takes no value. */
export const switches = new Set<string>()

export const toggle = (name: string, description: string): Options.Options<boolean> => {
  switches.add(`--${name}`)
  return Options.withDescription(Options.boolean(name), description)
}

export const optional = <A>(flag: Options.Options<A>, value: string, description: string) =>
  flag.pipe(
    Options.withPseudoName(value),
    Options.withDescription(description),
    Options.optional,
    Options.map(Option.getOrUndefined)
  )

export const text = (name: string, value: string, description: string) =>
  optional(Options.text(name), value, description)

export const count = (name: string, description: string, least = 1) =>
  optional(
    Options.withSchema(
      Options.integer(name),
      Schema.Number.pipe(Schema.greaterThanOrEqualTo(least, { message: () => `--${name} must be at least ${least}.` }))
    ),
    "N",
    description
  )

export const store = text(
  "store",
  "PATH|URL",
  "A SQLite file, or a postgres:// or redis:// URL. Defaults to $EFFECT_SWARM_STORE, then .swarm/swarm.db."
)

export const json = toggle("json", "Print only JSON on stdout.")

export const model = text("model", "PROVIDER:MODEL", "Use a real model, such as anthropic:claude-sonnet-4-6.")

export const scope = text("scope", "SCOPE", `The run's scope. Defaults to "${defaultScope}".`)

export const anyScope = text("scope", "SCOPE", "Only this scope. Defaults to all of them.")

/** `--store`, `--model` and `--json`. */
export const driving = { store, model, json }
