import { MemoryStore, PermitStore, SwarmStore } from "@effect-swarm/core"
import { describe, expect, it } from "@effect/vitest"
import { Context, Effect, Layer } from "effect"
import * as StoreSuite from "../src/StoreSuite.ts"

describe("MemoryStore", () => StoreSuite.register({ layer: MemoryStore.layer, test: it }))

const changing = (change) => (store) => ({ exchange: (operations) => store.exchange(operations.map(change)) })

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
    ],
    "begins each claim at the first scope": [
      "turns: a claim begins after",
      (store) => ({ claim: (signatures, lease, limit) => store.claim(signatures, lease, limit) })
    ],
    "keeps a queue for each scope": [
      "queues: runs are admitted",
      (store) => ({
        create: ({ origin, ...rest }) =>
          store.create({ ...rest, origin: { ...origin, queue: { ...origin.queue, key: origin.scope } } })
      })
    ],
    "gives two scopes one turn": [
      "permits at random",
      changing((operation) => ({
        ...operation,
        run: { ...operation.run, scope: operation.run?.scope.replace(/b$/, "a") }
      })),
      PermitStore.PermitStore
    ],
    "never settles an estimate": [
      "permit rates: an estimate",
      changing((operation) => ({ ...operation, tokens: undefined })),
      PermitStore.PermitStore
    ]
  }

  it.each(Object.keys(faults))("%s", async (fault) => {
    const [name, change, tag = SwarmStore.SwarmStore] = faults[fault]
    const layer = Layer.map(MemoryStore.layer, (context) => {
      const store = Context.get(context, tag)
      return Context.add(context, tag, { ...store, ...change(store) })
    })
    const cases = []
    StoreSuite.register({ layer, test: (title, run) => title.startsWith(name) && cases.push(run) })
    await expect(cases[0]()).rejects.toMatchObject({ name: "AssertionError" })
  })
})
