import { Fold } from "@effect-swarm/core"
import { readFileSync } from "node:fs"
import { gunzipSync } from "node:zlib"
import { expect, test } from "vitest"
import { facet } from "../src/rules/Facet.ts"
import { calls, colonyOf, journal, key, member } from "./support.ts"

/** The colony's state after each event. */
const statesOf = (events) => {
  const fold = Fold.make(key.runId, [facet])
  return events.map((event) => {
    fold.apply(event)
    const { items, ...state } = fold.run.facet(facet)
    return structuredClone({ ...state, items: items.slice() })
  })
}

const asFormat1 = ({ isFounder: _founder, kind: _kind, ...event }) => event

const reworded = (event) => (event.type === "task.waiting" ? { ...event, reason: "a slot" } : event)

const foundersIn = (events) =>
  [...statesOf(events).at(-1).members.values()].filter(({ isFounder }) => isFounder).map(({ name }) => name)

const sleeper = [calls(["subscribe", { types: ["post"] }], ["idle"])]

test.each([
  ["asleep", { scripts: { a: sleeper } }],
  ["delay", { turnDelay: 1 }],
  ["turns", { maxTotalTurns: 1 }],
  ["budget", { budget: { modelCalls: 1 } }]
])("a wait of the kind %s folds alike in other words, and as format 1 stored it", async (kind, options) => {
  const colony = await colonyOf({ members: [member("a")], ...options })
  await colony.finish()
  const events = await journal(colony.swarm)
  expect(events).toContainEqual(expect.objectContaining({ type: "task.waiting", kind }))
  expect(statesOf(events.map(reworded))).toEqual(statesOf(events))
  expect(statesOf(events.map(asFormat1))).toEqual(statesOf(events))
})

test("an agent that is added later is no founder, whatever its prompt ends with", async () => {
  const colony = await colonyOf({ members: [member("a")], paused: true })
  const run = await colony.start()
  await run.spawn(member("late", { prompt: "Help.\n\nThe colony's goal:\nMap the cave." }))
  await run.configure({ paused: false })
  const first = await run.result
  expect(await colony.finish({ ifExists: "resume" })).toEqual(first)
  const events = await journal(colony.swarm)
  expect(foundersIn(events)).toEqual(["root", "a"])
  expect(statesOf(events.map(asFormat1))).toEqual(statesOf(events))
})

test("the colonies that format 1 stored have their founders", () => {
  const file = new URL("../../core/test/formats/format-1/sqlite.db.read.json.gz", import.meta.url)
  const runs = JSON.parse(gunzipSync(readFileSync(file)).toString())
  const colonies = runs.filter(({ snapshot }) => snapshot.run.runId === "colony")
  expect(colonies.map(({ events }) => foundersIn(events))).toEqual([["root"], ["root"], ["root"]])
})
