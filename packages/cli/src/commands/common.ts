import type { RunKey, Runs, SwarmStore } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import { CommandError } from "../CommandError.ts"
import { defaultScope, type Settings } from "../Flags.ts"
import * as Hosting from "../Hosting.ts"
import * as Stores from "../Stores.ts"

/** A run's id comes as an argument or as `--run-id`. */
export interface RunInput extends Settings {
  readonly run: string | undefined
  readonly runId: string | undefined
}

export const refuse = (message: string) => new CommandError({ message })

export const withRuns = <A>(
  { store }: Settings,
  use: (runs: Runs.Runs) => Effect.Effect<A, Error, SwarmStore.SwarmStore>
): Effect.Effect<A, Error> => Effect.provide(Effect.scoped(Effect.flatMap(Hosting.runs, use)), Stores.layer(store))

export const newKey = ({ runId, scope }: Pick<RunInput, "runId" | "scope">): RunKey => ({
  scope: scope ?? defaultScope,
  runId: runId ?? crypto.randomUUID().slice(-12)
})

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

/** The run, and the arguments after it. With `--run-id`, the first argument is not the run. */
export const targetOf = (input: RunInput & { readonly words: ReadonlyArray<string> }) => {
  const { run, runId, words } = input
  const isShifted = runId !== undefined && run !== undefined
  return Effect.map(requiredKey(isShifted ? { ...input, run: undefined } : input), (key) => ({
    key,
    words: isShifted ? [run, ...words] : words
  }))
}
