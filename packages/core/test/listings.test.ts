import { MemoryStore, StoreError } from "@effect-swarm/core"
import { Effect, Schema } from "effect"
import { describe, expect, it } from "vitest"
import { ask, call, one, rejection, worldOn } from "./support.ts"

const world = worldOn(() => MemoryStore.layer)

const tool = { description: "A tool.", parameters: Schema.Struct({}) }

const desk = {
  reducers: { r: { execute: () => 1 } },
  agents: {
    a: { instructions: "pay", tools: { pay: { ...tool, needsApproval: true, execute: () => "paid" } } },
    asker: { instructions: "ask", tools: { ask: tool } }
  },
  script: ({ instructions }) => call(instructions)
}

const isHit = ({ runId }) => runId === "run-4"

const changing = (read, change) => (store) => ({
  [read]: (run, ...rest) => Effect.map(store[read](run, ...rest), (texts) => (isHit(run) ? texts.map(change) : texts))
})

const changingHead = (change) => (store) => ({
  list: (query) =>
    Effect.map(store.list(query), (heads) => heads.map((head, at) => (at === 1 ? { ...head, ...change } : head)))
})

const asEvent = (fields) => (text) =>
  text.includes('"approval.requested"') ? JSON.stringify({ ...JSON.parse(text), ...fields }) : text

describe("one run that cannot be read hides no others", () => {
  it.each([
    ["an event that is no JSON", changing("events", (text, at) => (at === 2 ? "{" : text)), /damaged: event 3/],
    ["an event from a newer release", changing("events", asEvent({ type: "approval.foreseen" })), /newer release/],
    ["a body that is no JSON", changing("bodies", () => "{"), /damaged: the body/],
    ["a read that throws", changing("events", () => JSON.parse("{")), /damaged/]
  ])("among ten with approvals, with %s", async (_, wrap, message) => {
    const { swarm } = await world()
    const app = swarm(desk)
    for (let index = 0; index < 10; index++) await app.finish(ask, { runId: `run-${index}` })
    const { items, unreadable } = await swarm({ ...desk, wrap }).pendingApprovals()
    expect(
      items
        .map(({ runId }) => runId.at(-1))
        .toSorted()
        .join("")
    ).toBe("012356789")
    expect(unreadable).toEqual([{ scope: "acme", runId: "run-4", message: expect.stringMatching(message) }])
    expect(await app.pendingApprovals()).not.toHaveProperty("unreadable")
  })

  it.each([
    [{ summary: "{" }, /damaged: its summary/],
    [{ summary: "{}", signature: '{"format":99}' }, /Upgrade effect-swarm/]
  ])("in a list or a search, with the head %j", async (change, message) => {
    const { swarm } = await world()
    const app = swarm({ ...desk, wrap: changingHead(change) })
    for (const runId of ["x1", "x2", "x3"]) await app.finish(one, { runId })
    const unreadable = [{ message: expect.stringMatching(message) }]
    expect(await app.list()).toMatchObject({ items: [{}, {}], unreadable })
    // Its goal might have had the word.
    expect(await app.list({ search: "elsewhere" })).toMatchObject({ items: [], unreadable })
  })

  it("among schedules", async () => {
    const { swarm } = await world()
    const app = swarm({ ...desk, wrap: changingHead({ summary: "{" }) })
    for (const scheduleId of ["a", "b", "c"])
      await app.schedule({ scope: "acme", scheduleId, cron: "0 0 * * *", tasks: one })
    expect(await app.listSchedules()).toMatchObject({ items: [{}, {}], unreadable: [{ scope: "acme" }] })
  })

  it("but a store that fails is no run's fault", async () => {
    const { swarm } = await world()
    await swarm(desk).finish(ask)
    const wrap = () => ({ events: () => new StoreError({ message: "Refused.", transient: false }) })
    expect(await rejection(swarm({ ...desk, wrap }).pendingApprovals())).toMatchObject({ _tag: "StoreError" })
  })
})

describe("a page of approvals costs a page", () => {
  const counting = (seen) => (store) => ({
    list: (query) => Effect.tap(store.list(query), ({ length }) => void (seen.heads += length)),
    events: (run, ...rest) => (seen.journals.add(run.runId), store.events(run, ...rest))
  })

  it("however many runs wait for a client tool", async () => {
    const { swarm } = await world()
    const app = swarm(desk)
    await app.finish(ask, { runId: "oldest" })
    const asking = [{ id: "t", agent: "asker", prompt: "Go." }]
    await Promise.all(Array.from({ length: 200 }, (_, index) => app.finish(asking, { runId: `client-${index}` })))
    const seen = { heads: 0, journals: new Set() }
    const page = await swarm({ ...desk, wrap: counting(seen) }).pendingApprovals()
    expect(page).toEqual({ items: [expect.objectContaining({ runId: "oldest" })] })
    expect(seen).toEqual({ heads: 1, journals: new Set(["oldest"]) })
  })

  it("even where an older release's heads don't tell those from approvals", async () => {
    const { swarm } = await world()
    const app = swarm(desk)
    for (const runId of "abcde") await app.finish([{ id: "t", agent: "asker", prompt: "Go." }], { runId })
    const seen = { heads: 0, journals: new Set() }
    const wrap = (store) =>
      counting(seen)({ ...store, list: ({ approvals, ...query }) => store.list({ ...query, attention: approvals }) })
    expect(await swarm({ ...desk, wrap }).pendingApprovals({ limit: 2 })).toEqual({
      items: [],
      cursor: expect.any(String)
    })
    expect(seen.journals.size).toBe(2)
  })
})
