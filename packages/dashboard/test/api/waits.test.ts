import { Worker } from "@effect-swarm/core"
import { ScriptedModel } from "@effect-swarm/testing"
import { Layer, Schema } from "effect"
import { expect, test } from "vitest"
import { never } from "../../../core/test/support.ts"
import {
  answerOf,
  call,
  echo,
  eventsOf,
  gate,
  json,
  key,
  lifetime,
  reducer,
  run,
  shop,
  soon,
  upTo,
  world
} from "./support.ts"

const program = (reducers, options = {}) => shop({ reducers, agents: {}, ...options })

const receiver = { execute: (_, { receive }) => receive("paid", { schema: Schema.Date, timeout: "3 days" }) }

test("a receiver says what it waits for, is in no inbox, and takes a value once however often it is sent", async () => {
  const year = { execute: async (...given) => (await receiver.execute(...given)).getUTCFullYear() }
  const { api, send, start, until } = await (await world()).dashboard({ programs: [program({ year, receiver })] })
  await start([
    reducer("year"),
    { ...reducer("receiver"), dependsOn: ["year"] },
    { id: "last", reducer: "year", dependsOn: ["receiver"] }
  ])
  await until("suspended")
  const { waits, wakeAt } = await api.getTask({ taskId: "year" })
  expect(waits).toMatchObject([{ kind: "receive", topic: "paid", status: "waiting", until: wakeAt }])
  expect(await api.inbox()).toEqual({ items: [] })

  const refusal = await answerOf(send("api/runs/r/values?scope=acme", json({ topic: "paid" })))
  expect(refusal).toMatchObject({ status: 400, message: expect.stringContaining("value") })
  const payload = { topic: "paid", value: "2031-05-01T00:00:00Z", requestId: "once" }
  for (const _ of upTo(2)) expect(await api.send({ payload })).toEqual({ status: "accepted" })
  await expect.poll(async () => (await api.getTask({ taskId: "receiver" })).status, soon).toBe("suspended")

  await api.cancelTask({ taskId: "receiver" })
  await until("partial")
  const { tasks } = await api.get()
  expect(tasks.map(({ result, status }) => result?.output ?? status)).toEqual([2031, "cancelled", "blocked"])
})

test("steps come in pages, and name the events that hold their results", async () => {
  const count = {
    execute: async (_, { step }) => {
      for (const each of upTo(5)) await step(`s${each}`, () => each * 10)
    }
  }
  const { dashboard, elsewhere } = await world()
  await (await elsewhere(program({ count }))).finish([reducer("count")])
  const { api } = await dashboard()
  const first = await api.steps({ taskId: "count", limit: 3 })
  const second = await api.steps({ taskId: "count", limit: 3, cursor: first.cursor })
  expect([first.items.length, second.cursor]).toEqual([3, undefined])
  const { bodies } = await api.bodies({ sequences: [...first.items, ...second.items].map(({ body }) => body) })
  expect(Object.values(bodies)).toEqual([10, 20, 30, 40, 50])
  await expect(api.steps({ taskId: "count", cursor: "x" })).rejects.toMatchObject({ _tag: "InvalidInput" })
  await expect(api.steps({ taskId: "other" })).rejects.toMatchObject({ _tag: "TaskNotFound" })
})

test("the inbox has an uncertain step, and a nested agent's approval", async () => {
  const began = gate()
  const pay = { description: "A tool.", needsApproval: true, execute: () => "paid" }
  const reducers = {
    charge: { execute: (_, { step }) => step("card", () => (began.open(), never())) },
    nest: { replay: "safe", execute: (_, { runAgent }) => runAgent({ tools: { pay } }, { prompt: "Pay." }) }
  }
  const model = ScriptedModel.make(({ messages }) => (messages.length === 1 ? call("pay") : "Done."))
  const { dashboard, elsewhere } = await world()
  const dying = await elsewhere({ ...program(reducers), model })
  await dying.start([reducer("charge")])
  await began
  await dying.close()
  const { api, start, until } = await dashboard({ programs: [{ ...program(reducers), model }] })
  await api.answer()
  await start([reducer("nest")], { runId: "nested" })
  await until("suspended", { runId: "nested" })

  const [approval, doubt] = (await api.inbox()).items
  expect(approval).toMatchObject({ kind: "approval", runId: "nested", tool: "pay" })
  expect(doubt.uncertainCalls).toMatchObject([{ tool: "card", isStep: true, arguments: null }])
  await api.answer({
    payload: { toolResults: { charge: [{ toolCallId: doubt.uncertainCalls[0].toolCallId, output: 7 }] } }
  })
  await until("completed")
  expect((await api.getTask({ taskId: "charge" })).result.output).toBe(7)
})

test("runs are started and listed by labels, which a child has too", async () => {
  const kid = { tasks: [reducer("leaf")] }
  const parent = { execute: async (_, { runChild }) => void (await runChild("kid", family.definition, kid)) }
  const family = program({ parent, leaf: { execute: () => 1 } })
  const { api, send, start, until } = await (await world()).dashboard({ programs: [family] })
  const labels = JSON.parse('{ "customer": "c=17&", "__proto__": "x" }')
  await start([reducer("parent")], { labels })
  await start([reducer("leaf")], { runId: "other", labels: { customer: "c-18" } })
  await until("completed")

  const { items } = await api.list({ labels })
  const [{ runId }] = (await api.getTask({ taskId: "parent" })).children
  expect(items.map((each) => each.runId).toSorted()).toEqual([runId, "r"].toSorted())
  expect((await api.get({ runId })).run.parent).toEqual({ runId: "r", taskId: "parent" })
  expect(Object.entries(items[0].labels).toSorted()).toEqual(Object.entries(labels).toSorted())
  const many = JSON.stringify(Object.fromEntries(upTo(17).map((each) => [each, ""])))
  for (const [given, words] of [
    ["a=b", "JSON object"],
    ['{"a":1}', "string"],
    [many, "the limit is 16"]
  ]) {
    const answer = await answerOf(send(`api/runs?labels=${encodeURIComponent(given)}`))
    expect(answer).toMatchObject({ status: 400, message: expect.stringContaining(words) })
  }
})

test("a run's stream goes on after it has ended, until it settles", async () => {
  const mayEnd = gate()
  const onSettled = () => mayEnd
  const { api, send, start, until } = await (await world()).dashboard({ programs: [shop({ onSettled })] })
  await start([echo("a")])
  await until("completed")
  const { sequence, settled } = await api.head()
  const stream = await send(`api/runs/r/events?scope=acme&afterSequence=${sequence}`)
  expect([settled, stream.status]).toEqual([false, 200])
  mayEnd.open()
  const types = []
  for await (const { type } of eventsOf(stream)) types.push(type)
  expect(types).toEqual(["run.notified", "run.settled"])
  expect((await api.head()).settled).toBe(true)
})

test("a run that is due, and that no worker can drive, says so", async () => {
  const { dashboard, elsewhere } = await world()
  await run((await elsewhere()).swarm.enqueue({ ...key, tasks: [echo("a")] }))
  const { api } = await dashboard()
  const stranded = expect.stringContaining('no live worker has the definition "shop"')
  expect(await api.head()).toMatchObject({ due: true, stranded })
  expect((await api.get()).run).toMatchObject({ stranded })
})

test("a schedule is paused, run now once for each requestId, and removed, and is never a run", async () => {
  const { dashboard, elsewhere, layerOf, store } = await world()
  const { definition, model, swarm } = await elsewhere()
  const named = { scheduleId: "a/b c" }
  await run(swarm.schedule({ scope: "acme", ...named, cron: "@yearly", tasks: [echo("a")] }))
  const { api } = await dashboard()
  const [{ runId: stored }] = await run(store.list({ kind: "schedule", limit: 1 }))
  for (const route of ["head", "journal", "events", "cancel"])
    await expect(api[route]({ runId: stored })).rejects.toMatchObject({ _tag: "RunNotFound" })

  await api.pauseSchedule(named)
  expect((await api.listSchedules()).items).toMatchObject([{ ...named, definition: "shop", paused: true }])
  const trigger = () => api.triggerSchedule({ ...named, payload: { requestId: "now" } })
  const { runId } = await trigger()
  expect(await trigger()).toEqual({ status: "accepted", runId })
  await lifetime().open(Layer.build(layerOf([{ definition: { layer: Worker.layer(definition) }, model }])))
  await expect.poll(async () => (await api.getSchedule(named)).last.status, soon).toBe("completed")
  expect((await api.list()).items).toMatchObject([{ runId, ...named }])

  await api.unpauseSchedule(named)
  expect(await api.getSchedule(named)).toMatchObject({ paused: false, ticks: [{ runId, manual: true }] })
  expect(await api.unschedule(named)).toEqual({ status: "accepted" })
  await expect(api.unschedule(named)).rejects.toMatchObject({ _tag: "ScheduleNotFound" })
})
