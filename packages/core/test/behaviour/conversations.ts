import { ContextOverflow } from "@effect-swarm/core"
import { expect, it } from "@effect/vitest"
import { ask, call, entry, gate, key, outputOf, rejection, textOf, waitFor } from "../support.ts"

const lines = ({ messages }) =>
  messages.map((message) => `${message.role}: ${textOf(message.content ?? message.results[0].content).slice(0, 12)}`)
const turn = (id, continues) => ({ id, agent: "a", prompt: id, continues })
const bulky = { read: { description: "", execute: () => "x".repeat(3000) } }

export const conversations = (open) => {
  it("continues another task's conversation once that task has ended", async () => {
    const swarm = (await open()).swarm({ agents: { a: {} }, script: ["1", "2", "3"] })
    await swarm.finish([turn("c", { taskId: "b" }), turn("b", { taskId: "a", runId: key.runId }), turn("a")])
    expect(lines(swarm.requests[2])).toEqual(["user: a", "assistant: 1", "user: b", "assistant: 2", "user: c"])
    expect(await swarm.conversation(key, "c")).toHaveLength(6)
  })

  it("continues across runs, and outlives the earlier run", async () => {
    const swarm = (await open()).swarm({ agents: { a: {} }, script: ["1", "2", "3"] })
    await swarm.finish([turn("a")], { runId: "first" })
    await swarm.enqueue({ ...key, tasks: [turn("b", { runId: "first", taskId: "a" })] })
    await swarm.delete({ ...key, runId: "first" })
    await swarm.carryOn()
    await swarm.finish([turn("c", { runId: key.runId, taskId: "b" })], { runId: "third" })
    expect(lines(swarm.requests[2])).toEqual(["user: a", "assistant: 1", "user: b", "assistant: 2", "user: c"])
  })

  it("waits for a task of another run, and never looks in another scope", async () => {
    const reply = gate()
    const swarm = (await open()).swarm({ agents: { a: {} }, script: (_, index) => (index === 0 ? reply : "2") })
    await swarm.run({ ...key, runId: "first", tasks: [turn("a")] })
    const tasks = [turn("b", { runId: "first", taskId: "a" })]
    expect((await rejection(swarm.run({ scope: "other", tasks }))).message).toContain("no such run")
    const run = await swarm.run({ ...key, tasks })
    expect(entry(await swarm.get(key), "b").status).toBe("pending")
    reply.open("1")
    await run.result
    expect(lines(swarm.requests[1])).toEqual(["user: a", "assistant: 1", "user: b"])
  })

  it("pairs a call with a result even when its task ended first", async () => {
    const swarm = (await open()).swarm({
      agents: { a: { tools: { client: { description: "" } } } },
      script: [call("client"), "ok"]
    })
    await swarm.finish([turn("a")])
    await swarm.cancel(key)
    await swarm.finish([turn("b", { runId: key.runId, taskId: "a" })], { runId: "next" })
    expect(lines(swarm.requests[1])).toEqual(["user: a", "assistant: ", "tool: This call ha", "user: b"])
  })

  it("keeps the task and the latest steps in a full window, and everything in the journal", async () => {
    const swarm = (await open()).swarm({
      agents: { a: { tools: bulky } },
      model: { contextWindow: 2200 },
      script: (_, index) => (index < 5 ? call("read") : "ok")
    })
    await swarm.finish(ask)
    const step = ["assistant: ", "tool: xxxxxxxxxxxx"]
    expect(lines(swarm.requests[5])).toEqual(["user: Go.", "user: [6 earlier m", ...step, ...step])
    expect(await swarm.conversation(key, "t")).toHaveLength(12)
  })

  it("shortens a conversation that the model finds too long, by the binding's rule if it has one", async () => {
    const overflow = { error: new ContextOverflow({ message: "Too long." }) }
    const window = (messages) => messages.slice(0, 2)
    const swarm = (await open()).swarm({
      agents: { a: { tools: bulky, window } },
      script: [call("read"), overflow, "ok", overflow]
    })
    expect(outputOf(await swarm.finish(ask), "t")).toBe("ok")
    expect(lines(swarm.requests[2])).toEqual(["user: Go.", "assistant: ", "tool: This call ha"])
    expect(entry(await swarm.finish(ask, { runId: "hopeless" }), "t").error._tag).toBe("ContextOverflow")
  })

  it("delivers a message before the next step, to a live or a pending agent, and once for each request id", async () => {
    const world = await open()
    const reply = gate()
    const swarm = world.swarm({
      agents: { a: {} },
      reducers: { r: { execute: () => 1 } },
      script: (_, index) => (index === 0 ? reply : "ok")
    })
    const run = await swarm.run({
      ...key,
      tasks: [turn("a"), { ...turn("b"), dependsOn: ["a"] }, { id: "r", reducer: "r", after: ["b"] }]
    })
    await waitFor(swarm, "model.called")
    const elsewhere = world.swarm({ name: "other" })
    for (const sender of [elsewhere, elsewhere, swarm]) {
      expect(await sender.message(key, "a", "news", { requestId: "m1" })).toEqual({ status: "accepted" })
    }
    await swarm.message(key, "b", "early")
    for (const taskId of ["r", "ghost"])
      expect((await rejection(elsewhere.message(key, taskId, "hi")))._tag).toBe("RequestRefused")
    reply.open("draft")
    await run.result
    expect(swarm.requests.slice(1).map(lines)).toEqual([
      ["user: a", "assistant: draft", "user: news"],
      ["user: b\n\nThe block", "user: early"]
    ])
    expect(await elsewhere.message(key, "a", "news", { requestId: "m1" })).toEqual({ status: "accepted" })
  })

  it("refuses a message for a finished agent, and keeps one for a suspended agent", async () => {
    const script = ({ messages }) => (lines({ messages }).join() === "user: waits" ? call("client") : "ok")
    const swarm = (await open()).swarm({ agents: { a: { tools: { client: { description: "" } } } }, script })
    const [{ toolCallId }] = entry(await swarm.finish([turn("ends"), turn("waits")]), "waits").pendingClientCalls
    expect((await rejection(swarm.message(key, "ends", "late"))).message).toContain("has ended")
    await swarm.message(key, "waits", "meanwhile")
    await swarm.carryOn({ clientToolResults: { waits: [{ toolCallId, output: "result" }] } })
    expect(lines(swarm.requests.at(-1))).toEqual(["user: waits", "assistant: ", "tool: result", "user: meanwhile"])
  })
}
