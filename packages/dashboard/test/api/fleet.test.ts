import { Effect } from "effect"
import { expect, test } from "vitest"
import { agent, echo, gate, key, run, shop, soon, world } from "./support.ts"

const limited = () => {
  const release = gate()
  const fetch = { rateLimit: { key: "host:a", concurrency: 1 }, execute: () => release }
  return { ...shop({ name: "crawler", reducers: { fetch } }), release }
}

const fetches = [{ id: "t", reducer: "fetch" }]

const seeing = (scopes, more = {}) => ({ authorise: () => ({ scopes, write: true, ...more }) })

test("the status shows what waits, and to a viewer nothing of other scopes", async () => {
  const { dashboard, elsewhere } = await world()
  const [crawler, { swarm }] = [await elsewhere(limited()), await elsewhere()]
  const { api } = await dashboard()
  await crawler.start(fetches, { scope: "secret" })
  await expect.poll(async () => (await api.status({ scope: null })).limits, soon).toHaveLength(1)
  await crawler.start(fetches)
  for (const scope of ["secret", "acme", "other"])
    await run(swarm.enqueue({ scope, tasks: [echo("a")], queue: { key: "line" } }))
  await run(swarm.enqueue({ scope: "secret", tasks: [echo("a")], queue: { key: "secret line" } }))
  await expect
    .poll(() => api.getTask({ taskId: "t" }), soon)
    .toMatchObject({ limit: "host:a", waitingFor: 'the limit "host:a"' })

  expect(await api.status({ scope: null, limit: 1 })).toMatchObject({
    due: [{ scope: "secret", definition: "shop", count: 2 }],
    limits: [{ key: "host:a", holders: 1, waiters: 1 }],
    queues: [{ key: "line", admitted: 1, waiting: 2 }],
    omitted: { due: 0, limits: 0, queues: 1 }
  })
  const viewer = (await dashboard(seeing(["acme", "other", "acme"]))).api
  const seen = await viewer.status({ scope: null })
  expect(seen).toMatchObject({ due: [], limits: [{ holders: 0, waiters: 1 }], queues: [{ admitted: 0, waiting: 2 }] })
  expect(JSON.stringify(seen)).not.toContain("secret")
  expect((await viewer.status({ scope: "other" })).limits).toEqual([])
  const nothing = { due: [], limits: [], queues: [], omitted: { due: 0, limits: 0, queues: 0 } }
  expect(await viewer.status({ scope: "secret" })).toEqual(nothing)
  expect(await (await dashboard(seeing([]))).api.status({ scope: null })).toEqual(nothing)
})

test("a run is enqueued with a priority and a queue, and is not due before its turn", async () => {
  const { dashboard } = await world()
  const program = shop()
  const { api, start } = await dashboard({ programs: [program] })
  const turn = { enqueue: true, priority: 3, queue: { key: "line" } }
  for (const runId of ["first", "r"]) await start([echo("a")], { runId, ...turn })
  const shared = { priority: 3, queue: { key: "line", concurrency: 1 }, driven: false }
  expect(await api.head({ runId: "first" })).toMatchObject({ ...shared, due: true, stranded: expect.any(String) })
  const second = await api.head()
  expect(second).toMatchObject({ ...shared, due: false, waitingFor: 'its turn in the queue "line"' })
  expect(second.stranded).toBeUndefined()
  expect((await api.get()).run.waitingFor).toBe(second.waitingFor)
  expect((await api.inbox()).items).toEqual([])
  expect(program.seen.echoed).toEqual([])

  await expect(start([], { runId: "x", priority: 1 })).rejects.toMatchObject({ _tag: "InvalidInput" })
  await expect(start([], { runId: "x", enqueue: true, priority: 0.5 })).rejects.toMatchObject({ _tag: "InvalidInput" })
  const tenant = await dashboard({ programs: [program], ...seeing(["acme"]) })
  await expect(tenant.start([], { runId: "x", ...turn })).rejects.toMatchObject({ _tag: "Forbidden" })
  await tenant.start([], { runId: "x", enqueue: true, priority: 1 })
  await (
    await dashboard({ programs: [program], ...seeing(["acme"], { joinQueues: true }) })
  ).start([], { runId: "y", ...turn })
})

test("the store's clock says what is due, and which tick is overdue", async () => {
  const { dashboard, elsewhere } = await world()
  const { swarm } = await elsewhere()
  const hour = 3_600_000
  await run(swarm.enqueue({ ...key, tasks: [echo("a")], at: Date.now() + hour }))
  await run(swarm.schedule({ scope: "acme", scheduleId: "s", cron: "0 * * * *", tasks: [echo("a")] }))
  const standing = async ({ api }) => [
    (await api.head()).due,
    (await api.list()).items[0].due,
    (await api.getSchedule({ scheduleId: "s" })).overdue,
    (await api.listSchedules()).items[0].overdue
  ]
  expect(await standing(await dashboard())).toEqual([false, false, undefined, undefined])
  const now = Effect.sync(() => Date.now() + 2 * hour)
  expect(await standing(await dashboard({ wrap: { now } }))).toEqual([true, true, true, true])
})

test("a run whose permit has come has not lost its driver, and has no request pending", async () => {
  const { dashboard, elsewhere, store } = await world()
  const [holder, waiter, { api }] = [await elsewhere(limited()), await elsewhere(limited()), await dashboard()]
  await holder.start(fetches, { runId: "holder" })
  await expect.poll(async () => (await api.status()).limits, soon).toHaveLength(1)
  await waiter.start(fetches)
  await expect.poll(async () => (await api.head()).waitingFor, soon).toBe('the limit "host:a"')
  await waiter.close()
  holder.release.open()
  await expect.poll(async () => (await run(store.head(key))).hasRequests, soon).toBe(true)
  expect(await api.head()).toMatchObject({ due: true, driven: false, queued: [] })
  expect((await api.inbox()).items).toEqual([])
})

test("a call whose arguments cannot be read hides no other from the inbox", async () => {
  const { dashboard, elsewhere, store } = await world()
  const { finish } = await elsewhere()
  for (const runId of ["r", "whole"]) await finish([agent("payer")], { runId })
  const bodies = (head, ...rest) =>
    Effect.map(store.bodies(head, ...rest), (texts) => (head.runId === "r" ? texts.map(() => "{") : texts))
  const { api } = await dashboard({ wrap: { bodies } })
  expect(await api.inbox()).toMatchObject({ items: [{ runId: "whole" }], unreadable: [key] })
})
