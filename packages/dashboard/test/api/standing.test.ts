import { Swarm } from "@effect-swarm/core"
import { ScriptedModel } from "@effect-swarm/testing"
import { Effect } from "effect"
import { expect, test } from "vitest"
import { answerOf, echo, json, key, reducer, run, shop, soon, world } from "./support.ts"

test("a start, a fork and a rerun that are sent twice happen once, and say who asked", async () => {
  const { dashboard } = await world()
  const access = { scopes: "all", write: true, by: "ada" }
  const { api, until } = await dashboard({ programs: [shop()], authorise: () => access })
  const twice = async (send) => {
    const [first, second] = await Promise.all([send(), send()])
    expect([second, await send()]).toEqual([first, first])
    return first
  }
  const payload = { definition: "shop", scope: "acme", tasks: [reducer("flaky")], requestId: "act" }
  const started = await twice(() => api.start({ payload }))
  await until("partial", started)
  const forked = await twice(() => api.fork({ ...started, payload: { requestId: "fork" } }))
  await twice(() => api.rerun({ ...started, payload: { requestId: "rerun" } }))
  expect((await api.list()).items).toHaveLength(3)
  expect((await api.journal(forked)).events.filter(({ by }) => by === "ada")).toHaveLength(2)
  await expect(api.start({ payload: { ...payload, tasks: [echo("other")] } })).rejects.toMatchObject({
    _tag: "InvalidInput",
    remedies: [{ kind: "new-request-id" }]
  })
})

test("a write that names a uid spares a later run with the same id", async () => {
  const { dashboard, elsewhere } = await world()
  const [{ api, send }, { finish, swarm }] = [await dashboard(), await elsewhere()]
  await finish([echo("a")])
  const [{ uid }, handle] = [await api.head(), await run(swarm.attach(key))]
  await api.delete({ uid })
  await finish([echo("b")])
  for (const write of [api.delete, api.archive])
    await expect(write({ uid })).rejects.toMatchObject({ _tag: "RunNotFound" })
  expect(await answerOf(send(`api/runs/r/fork?scope=acme&uid=${uid}`, json({})))).toMatchObject({ status: 404 })
  for (const call of [swarm.get, swarm.delete])
    await expect(run(call(handle))).rejects.toMatchObject({ _tag: "RunNotFound" })
  expect(await api.head()).toMatchObject({ archived: false })
})

test("a run whose driver left it in mid-task is in the inbox, until an empty answer applies the crash rules", async () => {
  const { dashboard, elsewhere } = await world()
  const [{ api }, driver] = [await dashboard(), await elsewhere()]
  await driver.start([reducer("stuck")])
  await run(driver.swarm.enqueue({ ...key, runId: "due", tasks: [reducer("stuck")] }))
  expect((await api.inbox()).items).toEqual([])
  await driver.close()
  await expect
    .poll(async () => (await api.inbox()).items, soon)
    .toMatchObject([{ kind: "driver", runId: "r", inFlight: 1 }])
  await api.answer()
  expect((await api.inbox()).items).toMatchObject([{ kind: "reconciliation", taskId: "stuck" }])
})

test("the stored definitions are those of the caller's scopes", async () => {
  const { dashboard, elsewhere } = await world()
  await (await elsewhere()).finish([echo("a")])
  await (await elsewhere(shop({ name: "secret" }))).finish([echo("a")], { scope: "other" })
  const { api } = await dashboard({ authorise: () => ({ scopes: ["acme"], write: false }) })
  expect(await api.storedDefinitions()).toEqual({ items: ["shop"] })
})

test.each([1n, new Date(0), Number.NaN, Effect.void])(
  "a preset with %s, which cannot be stored, is left out alone",
  async (input) => {
    const other = { definition: Swarm.define({ name: "other" }), model: ScriptedModel.make([]) }
    const presets = {
      other: { tasks: [echo("a", input)] },
      shop: { tasks: [{ id: "y", reducer: "year", input: new Date(0) }] }
    }
    const { api } = await (await world()).dashboard({ programs: [shop(), other], presets })
    expect((await api.definitions()).items.map(({ preset }) => preset?.tasks)).toEqual([
      [{ id: "y", reducer: "year", input: "1970-01-01T00:00:00.000Z" }],
      undefined
    ])
  }
)

test("notes are listed by author, kind and tag, and an id finds its note and those that cite it", async () => {
  const { dashboard, elsewhere } = await world()
  const [{ api }, { start, swarm }] = [await dashboard(), await elsewhere()]
  await start([reducer("stuck")])
  const post = async (note, by) => (await run(swarm.post(key, note, { by }))).id
  const first = await post({ text: "One.", kind: "result" }, "ada")
  await post({ text: "Two.", tags: ["late"], refs: [first] }, "bob")
  await post({ text: `Not #${first}0.` }, "bob")
  const texts = async (filter) => (await api.notes(filter)).items.map(({ text }) => text)
  expect([await texts({ author: "ada" }), await texts({ kind: "result" }), await texts({ tag: "late" })]).toEqual([
    ["One."],
    ["One."],
    ["Two."]
  ])
  expect(await texts({ search: `#${first}` })).toEqual(["Two.", "One."])
})
