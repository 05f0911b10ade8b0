import { Colony } from "@effect-swarm/colony"
import { MemoryStore, Model } from "@effect-swarm/core"
import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { copyOf, provider } from "../../debate/test/support.ts"
import Outage, { goal, model } from "../swarm.ts"

const logsOf = (logs) => ({ "logs.ts": `export const logs = ${JSON.stringify(logs)}` })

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

it("the command runs it offline, and other logs give another answer", async (test) => {
  const files = logsOf({ mail: ["03:00 ERROR queue full"], dns: ["02:59 ERROR zone expired"], web: ["02:00 INFO up"] })
  const { code, stdout } = await copyOf(test, "colony", files).run("run", "example")
  expect(code).toBe(0)
  expect(stdout).toContain("The dns service broke first.")
  expect(stdout).toContain("zone expired")
})

it("--model gives the colony to a provider", async (test) => {
  const { env, requests } = await provider(test, ({ messages }) =>
    JSON.stringify(messages).includes("You lead this colony")
      ? { name: "complete", arguments: { summary: "Solved.", output: { service: "cache", cause: "It was cold." } } }
      : { name: "idle", arguments: {} }
  )
  const { code, stdout } = await copyOf(test, "colony", {}, env).run("run", "example", "--model", "openai-compatible:m")
  expect(code).toBe(0)
  expect(JSON.stringify(requests[0].messages)).toContain(goal)
  expect(stdout).toContain("It was cold.")
  expect(stdout).not.toContain("offline")
})
