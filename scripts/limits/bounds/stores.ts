import { SwarmStore } from "@effect-swarm/core"
import { SqliteStore } from "@effect-swarm/store-sqlite"
import * as Effect from "effect/Effect"
import * as Random from "effect/Random"
import assert from "node:assert/strict"
import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { head, newRun } from "../../../test-support/stores.ts"
import type { Bounds } from "../bounds.ts"

const inNewStore = async (program: (folder: string) => Effect.Effect<void, unknown, SwarmStore.SwarmStore>) => {
  const folder = mkdtempSync(join(tmpdir(), "swarm-limits-"))
  await Effect.runPromise(
    Effect.provide(program(folder), SqliteStore.layer({ path: join(folder, "swarm.db") }))
  ).finally(() => rmSync(folder, { recursive: true }))
}

/** Deletes runs whose rows are mixed, so that SQLite moves them, from a store that holds so many megabytes of others. */
const eraseBeside = (megabytes: number) => () => {
  const events = Array.from({ length: 1000 }, () => ({ data: "1".repeat(1000) }))
  const program = Effect.fnUntraced(function* (folder: string) {
    const [store, random] = [yield* SwarmStore.SwarmStore, Random.make(2)]
    const runs = Array.from({ length: 40 }, (_, index) => ({ ...newRun(), secret: `<secret ${index}>` }))
    yield* Effect.forEach(runs, store.create)
    for (let after = 1; after <= 30; after++) {
      for (const { commit, origin, secret } of yield* random.shuffle(runs)) {
        const data = JSON.stringify(secret.repeat(yield* random.nextIntBetween(1, 90)))
        const status = after === 30 ? "completed" : "running"
        yield* store.commit(origin, { ...commit(after), events: [{ data }], head: { ...head, status, wakeAt: null } })
      }
    }
    const others = Array.from({ length: megabytes }, () => newRun())
    for (const run of others) yield* store.create({ ...run, events })
    for (const { origin, secret } of runs.slice(0, 30)) {
      yield* store.delete(origin)
      for (const name of readdirSync(folder)) assert(!readFileSync(join(folder, name)).includes(secret), secret)
    }
    for (const { origin } of others) assert.equal((yield* store.events(origin, 0, 1000)).length, 1000)
  })
  return inNewStore(program)
}

/** A claim that read the runs which are due, asleep or queued would take minutes over these. */
const claimBesideBacklogs = Effect.fnUntraced(function* () {
  const store = yield* SwarmStore.SwarmStore
  const create = (index: number) => {
    const [run, kind] = [newRun(), index % 3]
    const queue = kind === 1 ? { key: "queue", concurrency: 1 } : null
    const origin = { ...run.origin, scope: `${kind === 2 ? index : index % 100}`, queue }
    return store.create({ ...run, origin, head: { ...head, wakeAt: kind === 2 ? 8e15 : 1 }, lease: null })
  }
  yield* Effect.forEach(
    Array.from({ length: 60_000 }, (_, index) => index),
    create,
    { concurrency: 1000, discard: true }
  )
  const scopes: Array<string> = []
  for (let round = 0; round < 1000; round++) {
    const heads = yield* store.claim(["[]"], newRun().lease, 10, { after: scopes.at(-1) })
    scopes.push(...heads.map(({ scope }) => scope))
  }
  assert.deepEqual([scopes.length, new Set(scopes.slice(-100)).size], [10_000, 100])
})

export const bounds: Bounds = {
  "erasing SQLite runs beside 28 MB, in one transaction": eraseBeside(28),
  "erasing SQLite runs beside 40 MB, in steps": eraseBeside(40),
  "claiming SQLite runs among 20,000 each that are due, asleep and queued": () => inNewStore(claimBesideBacklogs)
}
