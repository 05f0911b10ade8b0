import { Colony } from "@effect-swarm/colony"
import { MemoryStore, Model } from "@effect-swarm/core"
import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import Outage, { goal, model } from "../swarm.ts"

it("uses every verb, reroutes the refused log, and finds the earliest error", async () => {
  const [used, failedCalls] = [new Set(), []]
  const colony = await Outage.pipe(
    Effect.flatMap(({ run }) =>
      run(goal, {
        scope: "test",
        onTurn: ({ calls }) => calls.forEach(({ name }) => used.add(name)),
        onEvent: (event) => event.type.startsWith("tool.") && event.isError && failedCalls.push(event)
      })
    ),
    Effect.flatMap(({ result }) => result),
    Effect.provide(Outage.layer),
    Effect.provide([MemoryStore.layer, Model.layer(model)]),
    Effect.runPromise
  )
  expect([...used]).toEqual(expect.arrayContaining([...Colony.verbs]))
  expect(failedCalls).toEqual([])
  expect(colony).toMatchObject({ status: "completed", reason: "asleep", output: { service: "database" } })
  expect(colony.channels.find(({ name }) => name === "findings")).toMatchObject({ aliases: ["errors"] })
  expect(colony.models.filter(({ retired }) => retired).map(({ name }) => name)).toEqual(["offline-skimmer"])
  expect(colony.agents.at(-1)).toMatchObject({ model: "offline", parent: "root", status: "completed" })
})
