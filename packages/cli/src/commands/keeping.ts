import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Stream from "effect/Stream"
import { createReadStream } from "node:fs"
import { type CommandError, messageOf } from "../CommandError.ts"
import type { Settings } from "../Flags.ts"
import * as Format from "../Format.ts"
import * as Screen from "../Screen.ts"
import * as Stores from "../Stores.ts"
import { refuse, requiredKey, type RunInput, withRuns } from "./common.ts"

export const migrate = ({ grantTo, json, store: flag }: Settings & { readonly grantTo: string | undefined }) =>
  Effect.gen(function* () {
    const store = yield* Stores.parse(flag)
    if (store.kind === "postgres") {
      const { PgStore } = yield* Effect.promise(() => import("@effect-swarm/store-pg"))
      yield* PgStore.migrate({ ...store, grantTo })
    } else if (grantTo !== undefined) return yield* refuse("--grant-to is for a postgres:// store.")
    else yield* Effect.provide(Effect.void, Stores.layer(flag))
    const location = Screen.masked(Stores.locationOf(flag))
    yield* Screen.report(json, { store: location }, [`The store at ${location} is up to date.`])
  })

const units: Readonly<Record<string, string>> = { s: "seconds", m: "minutes", h: "hours", d: "days", w: "weeks" }

/** Removal is for good, so only forms with one meaning are taken: no local times, and no 31 February. */
const momentOf = (text: string, now: number): number | undefined => {
  const [, amount, unit = ""] = /^(\d+) ?([a-z]+)(?: ago)?$/.exec(text) ?? []
  const age = Option.getOrUndefined(Duration.decodeUnknown(`${amount} ${units[unit] ?? unit}`))
  if (age) return Math.max(0, now - Duration.toMillis(age))
  const day = /^(\d{4}-\d\d-\d\d)(T[\d:.]+(Z|[+-]\d\d:\d\d))?$/.exec(text)?.[1]
  const moment = Date.parse(text)
  return day && !Number.isNaN(moment) && new Date(day).toISOString().startsWith(day) ? moment : undefined
}

export const prune = (input: Settings & { readonly before: string; readonly limit: number | undefined }) =>
  Effect.gen(function* () {
    const { json, limit = 100, scope } = input
    const before = momentOf(input.before, yield* Clock.currentTimeMillis)
    if (before === undefined) {
      return yield* refuse(
        `--before takes a UTC day (2026-01-31), a time with its zone (2026-01-31T09:00Z) or an age (30d, "12 hours"), not "${input.before}".`
      )
    }
    const removed = yield* withRuns(input, (runs) => runs.prune({ before, scope, limit }))
    const more = removed === limit ? " There may be more: repeat this, or raise --limit." : ""
    yield* Screen.report(json, { removed }, [
      `Removed ${Format.plural(removed, "run")} that finished before ${Format.time(before)}.${more}`
    ])
  })

export const exportRun = (input: RunInput) =>
  Effect.flatMap(requiredKey(input), (key) =>
    withRuns(input, (runs) => Stream.runForEachChunk(runs.export(key), Screen.print))
  )

export const importRun = ({ file = "-", ...input }: Settings & { readonly file: string | undefined }) =>
  withRuns(input, (runs) =>
    Effect.gen(function* () {
      if (file === "-" && process.stdin.isTTY) return yield* refuse("Give the export's file, or pipe the export in.")
      const bytes = Stream.fromAsyncIterable<Uint8Array, CommandError>(
        file === "-" ? process.stdin : createReadStream(file),
        (error) => refuse(`Nothing was imported, because "${file}" cannot be read: ${messageOf(error)}`)
      )
      const key = yield* runs
        .import(Stream.splitLines(Stream.decodeText(bytes)))
        .pipe(
          Effect.mapError((error) =>
            error._tag === "RunExists"
              ? refuse(`Nothing was imported: the store has the run "${error.runId}" already, in the same scope.`)
              : error
          )
        )
      yield* Screen.report(input.json, key, [Screen.oneLine(`Imported run ${key.runId} into the scope ${key.scope}.`)])
    })
  )
