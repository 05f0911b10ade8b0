import { MemoryStore, SwarmStore } from "@effect-swarm/core"
import { describe, expect, it } from "@effect/vitest"
import { Context, Effect, Layer } from "effect"
import * as StoreSuite from "../src/StoreSuite.ts"

describe("MemoryStore", () => StoreSuite.register({ layer: MemoryStore.layer, test: it }))

describe("the suite fails a store that", () => {
  const faults = {
    "ignores the lease token": [
      "commits: a wrong token",
      (store) => ({
        commit: (run, commit) =>
          Effect.flatMap(store.head(run), (head) => store.commit(run, { ...commit, token: head.lease.token }))
      })
    ],
    "cuts a run id at U+0000": [
      "creation: any string",
      (store) => ({ head: (key) => store.head({ ...key, runId: key.runId.split("\u0000")[0] }) })
    ],
    "counts every commit as progress": [
      "claims: a claim without progress",
      (store) => ({ commit: (run, commit) => store.commit(run, { ...commit, progress: true }) })
    ]
  }

  it.each(Object.keys(faults))("%s", async (fault) => {
    const [name, change] = faults[fault]
    const layer = Layer.map(MemoryStore.layer, (context) => {
      const store = Context.get(context, SwarmStore.SwarmStore)
      return Context.add(context, SwarmStore.SwarmStore, { ...store, ...change(store) })
    })
    const cases = []
    StoreSuite.register({ layer, test: (title, run) => title.startsWith(name) && cases.push(run) })
    await expect(cases[0]()).rejects.toMatchObject({ name: "AssertionError" })
  })
})
