import assert from "node:assert/strict"
import { Reducer } from "@effect-swarm/core"
import { createSwarm } from "@effect-swarm/core/promise"
import { ScriptedModel } from "@effect-swarm/testing"
import { type Figures, median, sized, times } from "../harness.ts"
import { type Fresh, freshStore, type StoreName } from "../stores.ts"

const verbs = ["boardPost", "boardClaim", "boardRead"] as const
const laps = 40

/** Times an agent's step with each tool, on a channel that holds this many notes. */
const stepTimes = async (fresh: Fresh, notes: number) => {
  const stamps: Array<number> = []
  const model = ScriptedModel.layer(({ messages }, index) => {
    stamps.push(performance.now())
    const last = messages.at(-1)
    assert(index === 0 || (last?.role === "tool" && last.results[0]?.isError === false))
    const toolCalls = [
      { name: "blackboard_post", arguments: { text: `new ${index}` } },
      { name: "claim_take", arguments: { key: `key ${index}` } },
      { name: "blackboard_read", arguments: { after: Math.floor((notes * index) / (verbs.length * laps + 10)) } }
    ].slice(index % verbs.length, (index % verbs.length) + 1)
    return index < verbs.length * laps ? { toolCalls, usage: null } : "done"
  })
  const swarm = createSwarm({
    name: "bench",
    store: fresh.layer,
    model,
    reducers: {
      fill: Reducer.make({ execute: (_, { post }) => void times(notes, (n) => post({ text: `note ${n}` })) })
    },
    agents: { a: { maxSteps: 1000, blackboard: { read: "group", post: true, claims: true } } }
  })
  const run = await swarm.run({
    scope: "bench",
    tasks: [
      { id: "fill", reducer: "fill" },
      { id: "t", agent: "a", prompt: "Go.", after: ["fill"] }
    ]
  })
  assert.equal((await run.result).run.status, "completed")
  await swarm.close()
  const gaps = stamps.slice(1).map((stamp, index) => stamp - (stamps[index] ?? NaN))
  return verbs.map((_, verb) => median(gaps.filter((_gap, index) => index % verbs.length === verb)))
}

export default async (store: StoreName, address: string): Promise<Figures> => {
  const timesAt = async (notes: number) => stepTimes(await freshStore(store, address), sized(notes))
  // The first round only warms the code up.
  await timesAt(1000)
  const [few, all] = [await timesAt(1000), await timesAt(100_000)]
  return Object.fromEntries(verbs.map((verb, index) => [verb, (all[index] ?? NaN) / (few[index] ?? NaN)]))
}
