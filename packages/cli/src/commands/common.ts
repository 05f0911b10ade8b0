import { type RunKey, Runs } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { CommandError, messageOf } from "../CommandError.ts"
import { defaultScope, type Settings } from "../Flags.ts"
import * as Stores from "../Stores.ts"

/** A run's id comes as an argument or as `--run-id`. */
export interface RunInput extends Settings {
  readonly run: string | undefined
  readonly runId: string | undefined
}

export const refuse = (message: string) => new CommandError({ message })

export const withRuns = <A>(
  { store }: Settings,
  use: (runs: Runs.Runs) => Effect.Effect<A, Error>
): Effect.Effect<A, Error> =>
  Effect.provide(Effect.flatMap(Runs.Runs, use), Layer.provide(Runs.layer(), Stores.layer(store)))

export const givenKey = ({ run, runId, scope = defaultScope }: RunInput) => {
  if (run !== undefined && runId !== undefined && run !== runId) {
    return refuse(`Both "${run}" and --run-id "${runId}" name the run. Give one.`)
  }
  const id = run ?? runId
  return Effect.succeed(id === undefined ? undefined : { scope, runId: id })
}

export const requiredKey = (input: RunInput): Effect.Effect<RunKey, CommandError> =>
  Effect.flatMap(givenKey(input), (key) =>
    key ? Effect.succeed(key) : refuse('Give the run\'s id. The command "runs" lists them.')
  )

export const parseJson = (flag: string, text: string) =>
  Effect.try({
    try: () => JSON.parse(text),
    catch: (error) => refuse(`--${flag} takes JSON, in which text needs double quotes: ${messageOf(error)}`)
  })
