import { MemoryStore, type Page, type RunKey, type Runs, type SwarmStore } from "@effect-swarm/core"
import * as Chunk from "effect/Chunk"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Stream from "effect/Stream"
import { CommandError } from "../CommandError.ts"
import { defaultScope, type Settings } from "../Flags.ts"
import * as Hosting from "../Hosting.ts"
import * as Screen from "../Screen.ts"
import * as Stores from "../Stores.ts"

/** A run's id comes as an argument or as `--run-id`. */
export interface RunInput extends Settings {
  readonly run: string | undefined
  readonly runId: string | undefined
}

export const refuse = (message: string, ...details: ReadonlyArray<string>) => new CommandError({ message, details })

/** A folder in which nothing has been run has no runs, which is no error. */
const existingOrEmpty: Stores.Open = (flag) =>
  Stores.isUnused(flag)
    ? Layer.tap(MemoryStore.layer, () =>
        Screen.note(`This folder has no ${Stores.defaultPath}, and no --store is given.`)
      )
    : Stores.existing(flag)

export const withRuns = <A>(
  { store }: Settings,
  use: (runs: Runs.Runs) => Effect.Effect<A, Error, SwarmStore.SwarmStore>,
  open = existingOrEmpty
): Effect.Effect<A, Error> => Effect.provide(Effect.scoped(Effect.flatMap(Hosting.runs, use)), open(store))

/** The items of all the pages, which are read only as they are needed. */
export const allOf = <A, E>(page: (cursor: string | undefined) => Effect.Effect<Page<A>, E>) =>
  Stream.paginateChunkEffect(undefined, (after: string | undefined) =>
    Effect.map(page(after), ({ cursor, items }) => [Chunk.fromIterable(items), Option.fromNullable(cursor)] as const)
  )

/** Without a scope, every scope. The engine refuses a `scope` that is there and undefined. */
export const inScope = (scope: string | undefined): { readonly scope?: string } =>
  scope === undefined ? {} : { scope }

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
