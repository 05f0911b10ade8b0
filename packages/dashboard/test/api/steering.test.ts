import { ModelRefusal } from "@effect-swarm/core"
import { Schema } from "effect"
import { expect, test } from "vitest"
import { calls, done } from "../../../colony/test/support.ts"
import { agent, echo, hive, key, reducer, run, shop, soon, upTo, world } from "./support.ts"

const accepted = { status: "accepted" }

const verdict = async (api, fields, target = {}) => {
  const { approvalId } = (await api.inbox()).items.find(({ runId }) => runId === (target.runId ?? key.runId))
  return api.answer({ ...target, payload: { approvals: { payer: [{ approvalId, ...fields }] } } })
}

const outputOf = async (api, taskId, target?) => (await api.getTask({ ...target, taskId })).result?.output

const typesOf = async (api) => (await api.journal()).events.map(({ type }) => type)

test("a run is started from the JSON that its Schemas decode", async () => {
  const context = Schema.Struct({ day: Schema.Date })
  const { api, start, until } = await (await world()).dashboard({ programs: [shop({ context }), hive()] })
  const [graph, colony] = (await api.definitions()).items
  expect(graph).toMatchObject({ name: "shop", kind: "graph", context: { required: ["day"] } })
  expect(graph.reducers.find(({ name }) => name === "year").input).toMatchObject({ $ref: "#/$defs/Date" })
  expect(colony).toEqual({ budget: {}, name: "hive", version: "1", kind: "colony", agents: [], reducers: [] })

  const more = { context: { day: "2020-01-01T00:00:00.000Z" } }
  const refused = (sent, _tag, text) => expect(sent).rejects.toEqual({ _tag, message: expect.stringContaining(text) })
  await refused(start([{ ...reducer("year"), input: "soon" }], more), "InvalidGraph", 'Task "year": input')
  await refused(start([reducer("constructor"), null], more), "InvalidGraph", 'no reducer named "constructor"')
  await refused(start([echo("a")]), "InvalidInput", "The context")
  await refused(start([echo("a")], { context: { ...more.context, dry_run: true } }), "InvalidInput", "dry_run")
  await refused(start(undefined, { goal: "Sell." }), "InvalidInput", "with tasks")
  await refused(start([], { definition: "hive" }), "InvalidInput", "with a goal")
  await refused(start([], { definition: "shed" }), "DefinitionMissing", '"shop", "hive"')
  expect((await api.list()).items).toEqual([])

  await start([{ ...reducer("year"), input: "1999-06-01" }], more)
  await until("completed")
  expect(await api.get()).toMatchObject({ run: more, tasks: [{ result: { output: 1999 } }] })
  await refused(start([echo("a")], more), "RunExists", "already exists")
})

test("of several versions of a definition, the one that is named is started", async () => {
  const { api, start } = await (await world()).dashboard({ programs: [shop(), shop({ version: "2" })] })
  for (const more of [{}, { version: "3" }])
    await expect(start([echo("a")], more)).rejects.toMatchObject({ message: expect.stringContaining('"1", "2"') })
  await start([echo("a")], { version: "2" })
  expect(await api.head()).toMatchObject({ version: "2" })
})

test("with the definition, an approval carries on a run that another process left", async () => {
  const { dashboard, elsewhere } = await world()
  const { close, finish } = await elsewhere()
  for (const runId of ["r", "denied"]) await finish([agent("payer")], { runId })
  await close()
  const here = shop()
  const { api, until } = await dashboard({ programs: [shop({ version: "2" }), here] })
  expect((await api.inbox()).items).toContainEqual({
    kind: "approval",
    ...key,
    definition: "shop",
    taskId: "payer",
    approvalId: expect.any(String),
    tool: "pay",
    arguments: { cents: 5 }
  })

  await expect(verdict(api, { approved: true, arguments: { cents: "all" } })).rejects.toMatchObject({
    _tag: "RequestRefused"
  })
  expect(await verdict(api, { approved: true, arguments: { cents: 3 } })).toEqual(accepted)
  expect(await verdict(api, { approved: false, reason: "Too dear." }, { runId: "denied" })).toEqual(accepted)
  await until("completed")
  await until("completed", { runId: "denied" })
  expect(here.seen.paid).toEqual([3])
  expect(JSON.stringify(await api.conversation({ runId: "denied", taskId: "payer" }))).toContain("Too dear.")
  expect((await api.inbox()).items).toEqual([])
})

test("without the definition, an approval is stored, and the run waits for a driver", async () => {
  const { dashboard, elsewhere } = await world()
  const { finish, seen, swarm } = await elsewhere()
  await finish([agent("payer")])
  const { api } = await dashboard({ programs: [shop({ version: "2" })] })
  expect(await verdict(api, { approved: true })).toEqual(accepted)
  expect(await api.head()).toMatchObject({ driven: false, drivable: false })
  await expect(api.resume()).rejects.toMatchObject({ _tag: "DefinitionMissing" })
  await run((await run(swarm.resume(key))).result)
  expect(seen.paid).toEqual([5])
})

test("an approval that a dead driver's lease keeps queued is carried on when the lease ends", async () => {
  const { dashboard, elsewhere, store } = await world()
  await (await elsewhere()).finish([agent("payer")])
  const lease = { token: crypto.randomUUID(), ttl: 600_000 }
  const head = await run(store.acquire(await run(store.head(key)), lease))
  const here = shop()
  const { api, until } = await dashboard({ programs: [here] })
  expect(await verdict(api, { approved: true })).toEqual({ status: "queued" })
  await run(store.renew(head, { ...lease, ttl: 1 }))
  await until("completed")
  expect(here.seen.paid).toEqual([5])
})

test("work that a drain cut off is resumed, listed in the inbox, and reconciled", async () => {
  const { dashboard, elsewhere } = await world()
  await (await elsewhere()).start([{ ...reducer("stuck"), id: "__proto__" }, agent("sender"), agent("asker")])
  const { api, until } = await dashboard({ programs: [shop()] })
  await expect.poll(() => typesOf(api), soon).toEqual(expect.arrayContaining(["tool.started", "task.suspended"]))
  expect(await api.drain()).toEqual(accepted)
  expect(await api.head()).toMatchObject({ driven: false, drivable: true })
  expect(await api.resume()).toEqual(accepted)
  await until("suspended")

  const { items } = await api.inbox()
  expect(items).toMatchObject([
    { kind: "reconciliation", taskId: "__proto__", attempt: 1, uncertainCalls: [] },
    { kind: "reconciliation", taskId: "sender", uncertainCalls: [{ tool: "send", arguments: { cents: 5 } }] },
    { kind: "client", taskId: "asker", tool: "ask" }
  ])
  const payload = {
    taskOutputs: { ["__proto__"]: "by hand" },
    toolResults: { sender: [{ toolCallId: items[1].uncertainCalls[0].toolCallId, output: "sent" }] },
    clientToolResults: { asker: [{ toolCallId: items[2].toolCallId, output: "yes" }] }
  }
  await expect(api.answer({ payload: { ...payload, attempts: { sender: 7 } } })).rejects.toMatchObject({
    _tag: "RequestRefused"
  })
  await api.answer({ payload })
  await until("completed")
  expect(await outputOf(api, "__proto__")).toBe("by hand")
  await expect(api.resume()).rejects.toMatchObject({ _tag: "RunFinished" })
})

test("a budget that ran out is in the inbox of a long run, until it is raised", async () => {
  const admission = [{ key: "team", window: "month", limit: { modelCalls: 9 } }]
  const { api, start, until } = await (
    await world()
  ).dashboard({ programs: [shop({ onBudget: "suspend", admission })] })
  const tasks = [...upTo(400).map((n) => echo(`t${n}`)), agent("talker"), { ...agent("payer"), dependsOn: ["talker"] }]
  await start(tasks, { budget: { modelCalls: 1 } })
  await until("suspended")
  for (const { items } of await Promise.all([api.inbox(), api.inbox()]))
    expect(items).toMatchObject([{ kind: "budget", taskId: "payer", error: { _tag: "BudgetExceeded" } }])
  expect((await api.budgets()).items).toMatchObject([{ ...admission[0], used: { modelCalls: 1 } }])
  await api.raiseBudget({ payload: { modelCalls: 5 } })
  await expect.poll(async () => (await api.inbox()).items, soon).toMatchObject([{ kind: "approval" }])
})

test("a run that another process drives is cancelled once, and only then deleted", async () => {
  const { dashboard, elsewhere } = await world()
  await (await elsewhere()).start([reducer("stuck")])
  const { api } = await dashboard()
  await expect(api.delete()).rejects.toMatchObject({ _tag: "RunNotFinished" })
  for (let sent = 0; sent < 2; sent++) expect(await api.cancel({ payload: { requestId: "stop" } })).toEqual(accepted)
  expect((await api.head()).status).toBe("cancelled")
  await expect(api.cancel()).rejects.toMatchObject({ _tag: "RunFinished" })
  await api.delete()
  expect((await api.list()).items).toEqual([])
})

test("a fork redoes only what its edit reaches, and a rerun only what failed", async () => {
  const here = shop()
  const { api, start, until } = await (await world()).dashboard({ programs: [here] })
  await start([echo("a", "kept"), echo("b", "old"), reducer("flaky")])
  await until("partial")
  const original = await api.journal()

  const fork = await api.fork({ payload: { runId: "fork", edits: { b: { input: "new" } } } })
  expect(fork).toEqual({ ...key, runId: "fork" })
  await until("partial", fork)
  expect(await outputOf(api, "b", fork)).toBe("new")
  const rerun = await api.rerun()
  await until("completed", rerun)
  expect(await outputOf(api, "flaky", rerun)).toBe("restocked")
  expect(here.seen.echoed).toEqual(["kept", "old", "new"])
  expect(await api.journal()).toEqual(original)

  await expect(api.fork({ payload: { runId: "fork" } })).rejects.toMatchObject({ _tag: "RunExists" })
  for (const payload of [
    { atSequence: 999 },
    { atSequence: 1.5 },
    { edits: { c: { input: 1 } } },
    { edits: { a: {} } }
  ])
    await expect(api.fork({ payload })).rejects.toMatchObject({ _tag: "InvalidInput" })
})

test("a colony is configured and messaged with only the store, and takes an agent where its definition is", async () => {
  const { dashboard } = await world()
  const here = hive({ root: [calls(done("Mapped."))] }, { paused: true })
  const [driver, bare] = [await dashboard({ programs: [here] }), await dashboard()]
  await driver.api.start({ payload: { definition: "hive", ...key, goal: "Map the cave." } })
  expect(await bare.api.head()).toMatchObject({ facets: ["colony"], status: "running" })

  const payload = { name: "ada", role: "scout", prompt: "Look around." }
  await expect(bare.api.spawn({ payload })).rejects.toMatchObject({ _tag: "DefinitionMissing" })
  expect(await driver.api.spawn({ payload })).toEqual({ ...accepted, name: "ada" })
  expect(await bare.api.message({ payload: { taskId: "root", text: "Mind the bats." } })).toEqual(accepted)
  for (const settings of [{ pause: false }, { turnDelay: "soon" }, null])
    await expect(bare.api.configure({ payload: { settings } })).rejects.toMatchObject({ _tag: "InvalidInput" })
  expect(here.model.requests).toEqual([])
  expect(await bare.api.configure({ payload: { settings: { paused: false } } })).toEqual(accepted)
  await bare.until("completed")
  expect(here.model.seenBy("root")[0].messages.join()).toContain("Mind the bats.")

  const fork = await driver.api.fork({ payload: { atSequence: 1 } })
  await driver.api.configure({ ...fork, payload: { settings: { paused: false } } })
  await driver.until("completed", fork)
})

test("a colony whose root refused waits for an operator, and a message carries it on", async () => {
  const here = hive({
    root: ({ messages }) =>
      messages.join().includes("Please.") ? calls(done()) : { error: new ModelRefusal({ message: "No." }) }
  })
  const { api, until } = await (await world()).dashboard({ programs: [here] })
  await api.start({ payload: { definition: "hive", ...key, goal: "Map the cave." } })
  await until("suspended")
  expect((await api.inbox()).items).toMatchObject([{ kind: "operator", reason: expect.stringContaining("refused") }])
  await api.message({ payload: { taskId: "root", text: "Please." } })
  await until("completed")
})

test("a graph refuses a colony's requests", async () => {
  const { api, start } = await (await world()).dashboard({ programs: [shop()] })
  await start([reducer("stuck")])
  await expect(api.configure({ payload: { settings: { paused: true } } })).rejects.toMatchObject({
    _tag: "RequestRefused"
  })
  await expect(api.spawn({ payload: { role: "scout", prompt: "Go." } })).rejects.toMatchObject({ _tag: "InvalidInput" })
})
