// A process with a small disk of its own at the given folder. It fills that, and prints what the store then does.
import { Reducer, SwarmStore } from "@effect-swarm/core"
import { createSwarm } from "@effect-swarm/core/promise"
import { Effect } from "effect"
import { execFileSync } from "node:child_process"
import { appendFileSync, readdirSync, readFileSync, rmSync, statSync, truncateSync } from "node:fs"
import { join } from "node:path"
import { head, newRun } from "../../../test-support/stores.ts"
import { SqliteStore } from "../src/index.ts"

const [folder, scenario] = process.argv.slice(2)
const [path, filler] = [join(folder, "swarm.db"), join(folder, "filler")]

const fillLeaving = (bytes: number) => {
  try {
    for (;;) appendFileSync(filler, Buffer.alloc(2 ** 20))
  } catch {
    truncateSync(filler, statSync(filler).size - bytes)
  }
}

const eventsOf = (text: string, bytes: number) => [{ data: JSON.stringify(text.repeat(bytes / text.length)) }]

const outcomeOf = Effect.match({
  onSuccess: (value) => value,
  onFailure: ({ message, transient }: any) => ({ message, transient })
})

const withStore = (body) =>
  Effect.runPromise(
    Effect.provide(Effect.flatMap(SwarmStore.SwarmStore, Effect.fnUntraced(body)), SqliteStore.layer({ path }))
  )

/** A task that is not safe to repeat ends just as there is no room for half a second. */
const drive = (takeRoom: () => void, giveRoom: () => void) => async () => {
  let [calls, hasRoom] = [0, false]
  const execute = () => {
    calls++
    takeRoom()
    setTimeout(() => (giveRoom(), (hasRoom = true)), 500)
    return "x".repeat(1_000_000)
  }
  const swarm = createSwarm({
    name: "test",
    reducers: { work: Reducer.make({ execute }) },
    store: SqliteStore.layer({ path })
  })
  const run = await swarm.run({ scope: "a", tasks: [{ id: "t", reducer: "work" }] })
  const { status } = (await run.result).run
  await swarm.close()
  return { calls, status, waited: hasRoom }
}

const limitFiles = (bytes: string) => () => execFileSync("prlimit", ["--pid", `${process.pid}`, `--fsize=${bytes}:`])

const scenarios = {
  full: drive(
    () => fillLeaving(0),
    () => rmSync(filler)
  ),

  quota: drive(limitFiles("1"), limitFiles("unlimited")),

  prune: async () => {
    const live = newRun()
    await withStore(function* (store) {
      yield* store.create(live)
      for (const [updatedAt, bytes] of [2e6, ...Array(30).fill(100_000)].entries()) {
        const finished = { ...head, status: "completed", wakeAt: null, updatedAt }
        yield* store.create({ ...newRun(), head: finished, events: eventsOf("<secret>", bytes) })
      }
    })
    return withStore(function* (store) {
      const prune = outcomeOf(store.prune({ before: 99, limit: 99 }))
      const left = Effect.map(store.list({ status: "completed", limit: 99 }), (heads) => heads.length)
      fillLeaving(0)
      const full = [yield* prune, yield* left]
      fillLeaving(500_000)
      const tight = [yield* prune, yield* left]
      // These take more than the disk has left, so they fit only where the removed runs were.
      for (let after = 1; after <= 20; after++)
        yield* store.commit(live.origin, { ...live.commit(after), events: eventsOf("x", 100_000) })
      rmSync(filler)
      const roomy = [yield* prune, yield* left]
      const holdsText = readdirSync(folder).some((name) => readFileSync(join(folder, name)).includes("<secret>"))
      return { full, tight, roomy, holdsText, events: (yield* store.events(live.origin, 0, 99)).length }
    })
  }
}

console.log(JSON.stringify(await scenarios[scenario]()))
