import type { Runs } from "@effect-swarm/core"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Stream from "effect/Stream"
import * as Files from "../Files.ts"
import { defaultScope, type Settings } from "../Flags.ts"
import * as Format from "../Format.ts"
import * as Screen from "../Screen.ts"
import * as Stores from "../Stores.ts"
import * as Values from "../Values.ts"
import { allOf, inScope, refuse, requiredKey, type RunInput, withRuns } from "./Common.ts"

export const migrate = ({ grantTo, json, store: flag }: Settings & { readonly grantTo: string | undefined }) =>
  Effect.gen(function* () {
    const store = yield* Stores.parse(flag)
    if (store.kind === "postgres") {
      const { PgStore } = yield* Effect.promise(() => import("@effect-swarm/store-pg"))
      yield* PgStore.migrate({ url: store.url, schema: store.schema, grantTo })
    } else if (grantTo !== undefined) return yield* refuse("--grant-to is for a postgres:// store.")
    else yield* Effect.provide(Stores.checkWritable, Stores.layer(flag))
    yield* Screen.report(json, { store: store.shown }, [Screen.oneLine(`The store at ${store.shown} is up to date.`)])
  })

const setArchived = (archived: boolean) => (input: RunInput) =>
  Effect.gen(function* () {
    const key = yield* requiredKey(input)
    yield* withRuns(input, (runs) => runs.archive(key, archived))
    const text = archived ? `Archived run ${key.runId}. "runs --archived" lists it.` : `Restored run ${key.runId}.`
    yield* Screen.report(input.json, { ...key, archived }, [Screen.oneLine(text)])
  })

export const archive = setArchived(true)

export const restore = setArchived(false)

interface PruneInput extends Settings {
  readonly before: string
  readonly allScopes: boolean
  readonly limit: number | undefined
}

/** The default scope, unless leaving out `--scope` could as well have meant others. */
const onlyScope = (runs: Runs.Runs, before: number) =>
  allOf((cursor) => runs.list({ createdBefore: before, cursor, limit: 1000 })).pipe(
    Stream.filter(({ scope }) => scope !== defaultScope),
    Stream.runHead,
    Effect.flatMap(
      Option.match({
        onNone: () => Effect.succeed(defaultScope),
        onSome: ({ scope }) =>
          refuse(
            `Nothing was removed. The store has old runs in other scopes, such as "${scope}": give --scope or --all-scopes.`
          )
      })
    )
  )

export const prune = (input: PruneInput) =>
  Effect.gen(function* () {
    const { allScopes, json, limit = 100 } = input
    if (allScopes && input.scope !== undefined) return yield* refuse("Give either --scope or --all-scopes.")
    const before = yield* Values.moment("before", input.before, yield* Clock.currentTimeMillis)
    const removed = yield* withRuns(input, (runs) =>
      Effect.gen(function* () {
        const scope = allScopes ? undefined : (input.scope ?? (yield* onlyScope(runs, before)))
        return yield* runs.prune({ before, ...inScope(scope), limit })
      })
    )
    yield* Screen.report(json, { removed }, [
      `Removed ${Format.plural(removed, "run")} that finished before ${Format.time(before)}.`
    ])
    if (removed === limit) yield* Screen.note("There may be more: repeat this, or raise --limit.")
  })

export const exportRun = (input: RunInput) =>
  Effect.flatMap(requiredKey(input), (key) =>
    withRuns(input, (runs) => Stream.runForEachChunk(runs.export(key), Screen.print))
  )

export const importRun = ({ file = "-", ...input }: Settings & { readonly file: string | undefined }) =>
  withRuns(
    input,
    (runs) =>
      Effect.gen(function* () {
        if (file === "-" && process.stdin.isTTY) return yield* refuse("Give the export's file, or pipe the export in.")
        const key = yield* runs
          .import(Stream.splitLines(Files.text(file)))
          .pipe(
            Effect.mapError((error) =>
              error._tag === "RunExists"
                ? refuse(`Nothing was imported: the store has the run "${error.runId}" already, in the same scope.`)
                : error
            )
          )
        yield* Screen.report(input.json, key, [
          Screen.oneLine(`Imported run ${key.runId} into the scope ${key.scope}.`)
        ])
      }),
    Stores.layer
  )
