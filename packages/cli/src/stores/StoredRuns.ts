import { Colony, ColonyState } from "@effect-swarm/colony"
import { type Fold, MemoryStore, type Page, type RunKey, Runs, type Snapshot, SwarmStore } from "@effect-swarm/core"
import { signatureOf } from "@effect-swarm/core/internal"
import * as Chunk from "effect/Chunk"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Stream from "effect/Stream"
import type { Settings } from "../flags/Flags.ts"
import { CommandError } from "../terminal/CommandError.ts"
import * as Screen from "../terminal/Screen.ts"
import * as Stores from "./Stores.ts"

/** `Runs` with the colony's rules, so that it reads and steers colonies too. */
export const service = Effect.map(Layer.build(Runs.layer({ facets: [ColonyState.facet] })), Context.get(Runs.Runs))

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
): Effect.Effect<A, Error> => Effect.provide(Effect.scoped(Effect.flatMap(service, use)), open(store))

/** The items of all the pages, which are read only as they are needed. */
export const allOf = <A, E>(page: (cursor: string | undefined) => Effect.Effect<Page<A>, E>) =>
  Stream.paginateChunkEffect(undefined, (after: string | undefined) =>
    Effect.map(page(after), ({ cursor, items }) => [Chunk.fromIterable(items), Option.fromNullable(cursor)] as const)
  )

/** The first `limit` items, and whether there are more. */
export const firstOf = <A, E>(
  limit: number,
  page: (paging: { readonly cursor: string | undefined; readonly limit: number }) => Effect.Effect<Page<A>, E>
) =>
  allOf((cursor) => page({ cursor, limit: Math.min(limit + 1, 1000) })).pipe(
    Stream.take(limit + 1),
    Stream.runCollect,
    Effect.map((found) => ({ items: [...found].slice(0, limit), hasMore: found.length > limit }))
  )

/** Without a scope, every scope. The engine refuses a `scope` that is there and undefined. */
export const inScope = (scope: string | undefined): { readonly scope?: string } =>
  scope === undefined ? {} : { scope }

export const headOf = (key: RunKey) => Effect.flatMap(SwarmStore.SwarmStore, (store) => store.head(key))

export const isDriven = (key: RunKey) => Effect.map(headOf(key), ({ lease }) => lease !== null)

export const isEnding = (head: SwarmStore.RunHead): boolean =>
  SwarmStore.isFinished(head.status) && !SwarmStore.isSettled(head)

/** A run's snapshot, with its colony's if it is one. Values are in their stored form. */
export interface Stored extends Snapshot {
  readonly colony?: Colony.Snapshot
  /** The values that no `receive` has taken, if there are any. */
  readonly unreceived?: ReturnType<Fold.Run["unreceived"]>
  /** It has ended, and has yet to tell its parent or to run its `onSettled`. */
  readonly ending?: true
}

const isColony = (key: RunKey) =>
  headOf(key).pipe(
    Effect.flatMap(signatureOf),
    Effect.map(({ facets = [] }) => facets.includes(ColonyState.facet.name))
  )

export const requireColony = (key: RunKey) =>
  Effect.flatMap(isColony(key), (is) =>
    is
      ? Effect.void
      : new CommandError({ message: `Run "${key.runId}" is not a colony, and only a colony has such settings.` })
  )

export const read = (runs: Runs.Runs, key: RunKey) =>
  Effect.gen(function* () {
    const found = yield* runs.get(key)
    const unreceived = yield* runs.fold(key, (run) => run.unreceived())
    const ending = SwarmStore.isFinished(found.run.status) && isEnding(yield* headOf(key))
    const snapshot: Stored = { ...found, ...(unreceived.length > 0 && { unreceived }), ...(ending && { ending }) }
    return (yield* isColony(key)) ? { ...snapshot, colony: yield* Colony.snapshot(runs, key) } : snapshot
  })

/** The calls of one run that wait for a verdict. */
export const pendingApprovals = (runs: Runs.Runs, key: RunKey) =>
  Effect.map(runs.get(key), ({ tasks }) =>
    tasks.flatMap(({ pendingApprovals = [], task }) =>
      pendingApprovals.map((call) => ({ ...key, taskId: task.id, ...call }))
    )
  )
