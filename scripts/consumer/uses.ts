// The hardest place for the compiler to name a type: a module that imports nothing from effect-swarm itself.
import * as Effect from "effect/Effect"
import * as Given from "./definitions.js"

// Spreading or destructuring an object makes the compiler name the type of each field.
export const given = { ...Given }
export const bindings = [{ ...Given.look }, { ...Given.analyst }, { ...Given.count }] as const
export const patterns = [{ ...Given.rounds }, { ...Given.team }] as const
export const { layer, layerClientOnly, options } = Given.Triage
export const { definition, layer: colonyLayer } = Given.Hive
export const calls = [{ ...Given.swarm }, { ...Given.colony }, { ...Given.scripted }, { ...Given.fold.run }] as const

const start = { scope: "acme", context: { user: "u" }, tasks: [{ id: "a", reducer: "count", input: "a" }] } as const

export const withEffect = Effect.gen(function* () {
  const swarm = yield* Given.Triage
  const handle = yield* swarm.run(start)
  const snapshot = yield* handle.result
  const result = yield* Given.team.result(swarm, handle)
  const parts = {
    nightly: { ...(yield* swarm.schedule({ ...start, scheduleId: "nightly", cron: "@daily" })) },
    done: (yield* swarm.steps(handle, "a")).map((step) => ({ ...step })),
    ...swarm,
    ...handle,
    run: { ...snapshot.run },
    entries: snapshot.tasks.map((entry) => ({ ...entry }))
  }
  return { swarm, handle, snapshot, result, parts, runs: { ...(yield* Given.runs) }, start: swarm.run }
})

export const withColony = Effect.gen(function* () {
  const colony = yield* Given.Hive
  const handle = yield* colony.run("Go.", { scope: "acme" })
  const snapshot = yield* handle.result
  return { colony, handle, snapshot, parts: [{ ...colony }, { ...handle }, { ...snapshot }] as const }
})

export const withPromises = async () => {
  const [handle, hive] = [await Given.swarm.run(start), await Given.colony.run("Go.", { scope: "acme" })]
  const snapshot = await handle.result
  for await (const event of handle.events()) if (event.type === "task.spawned") return event.task
  return { handle, hive, snapshot, task: snapshot.tasks[0]?.task, parts: [{ ...handle }, { ...hive }] as const }
}
