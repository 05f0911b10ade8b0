import { MemoryStore } from "@effect-swarm/core"
import { Machine } from "@effect-swarm/core/internal"
import { expect, it } from "@effect/vitest"
import { ask, call, gate, journal, key, statuses, worldOn } from "./support.ts"

const open = worldOn(() => MemoryStore.layer)

it("a step looks at each message once, and sends the same objects again", async () => {
  let looks = 0
  const tool = {
    description: "",
    get maxResultLength() {
      return (looks++, 1000)
    },
    execute: () => "A line of text. ".repeat(20)
  }
  let steps = 0
  const swarm = (await open()).swarm({
    agents: { a: { maxSteps: 1000, tools: { tool } } },
    model: { contextWindow: 2000, maxOutputTokens: 100 },
    script: () => (++steps <= 200 ? call("tool") : "done")
  })
  expect((await swarm.finish(ask)).run.status).toBe("completed")
  expect(looks).toBeLessThan(220)
  const [before, last] = swarm.requests.slice(-2)
  expect(last.messages.length).toBeLessThan(40)
  expect(last.messages.at(-3)).toBe(before.messages.at(-1))
  expect(last.tools).toBe(before.tools)
})

it("a model that changes its request's tools changes no later request's", async () => {
  const seen = []
  const swarm = (await open()).swarm({
    agents: { a: { tools: { tool: { description: "d", execute: () => "" } } } },
    script: ({ tools }) => {
      seen.push(tools.map(({ description }) => description).join())
      if (seen.length === 1) tools[0].description += "!"
      else tools.pop()
      return seen.length < 4 ? call("tool") : "done"
    }
  })
  await swarm.finish(ask)
  expect(seen).toEqual(["d", "d", "d", "d"])
})

it("cohorts start their tasks in order and within their limits, from one lane for each binding", async () => {
  const [live, most, order] = [new Map(), new Map(), []]
  const execute = async (_, { input: cohort, taskId }) => {
    order.push(taskId)
    most.set(cohort, Math.max(most.get(cohort) ?? 0, live.set(cohort, (live.get(cohort) ?? 0) + 1).get(cohort)))
    await Promise.resolve()
    live.set(cohort, live.get(cohort) - 1)
  }
  const swarm = (await open()).swarm({ concurrency: 4, reducers: { r: { execute }, s: { execute } } })
  const tasks = Array.from({ length: 300 }, (_, index) => {
    const id = `c${Math.floor(index / 3)}`
    return { id: `t${index}`, reducer: index % 2 ? "r" : "s", input: id, cohort: { id, concurrency: 1 } }
  })
  expect((await swarm.finish(tasks)).run.counts.completed).toBe(300)
  expect([new Set(most.values()), order.slice(0, 8)]).toEqual([new Set([1]), "t0 t3 t6 t9 t1 t4 t7 t10".split(" ")])
  const state = Machine.initial(key.runId)
  for (const event of await journal(swarm)) Machine.apply(state, event)
  expect([state.tasks.lanes.size, state.tasks.cohorts.size]).toEqual([2, 0])
})

it("an async reducer with no fiber is still told of a cancel, and waited for", async () => {
  const [started, seen] = [gate(), []]
  const execute = async (_, { signal }) => {
    started.open()
    await new Promise((resolve) => signal.addEventListener("abort", () => setTimeout(resolve, 5)))
    seen.push("cleaned up")
    return "late"
  }
  const swarm = (await open()).swarm({ abortGrace: 5000, reducers: { r: { execute } } })
  const handle = await swarm.run({ ...key, tasks: [{ id: "t", reducer: "r" }] })
  await started
  await handle.cancel()
  expect([statuses(await handle.result), seen]).toEqual([{ t: "cancelled" }, ["cleaned up"]])
})
