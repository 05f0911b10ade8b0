import { MemoryStore, Metrics, PermitStore, Runs } from "@effect-swarm/core"
import { startMetrics } from "@effect-swarm/core/promise"
import { Context, Effect, Metric, MetricBoundaries } from "effect"
import { describe, expect, it } from "vitest"
import { gate, one, rejection, worldOn } from "./support.ts"

const world = worldOn(() => MemoryStore.layer)

const soon = { interval: 5, timeout: 20_000 }

/** Two scopes that share a limit of one permit and a queue, with a due run in each. */
const busyFleet = async () => {
  const { services, swarm } = await world()
  const release = gate()
  const app = swarm({ reducers: { r: { rateLimit: { key: "api", concurrency: 1 }, execute: () => release } } })
  const tasks = (...ids) => ids.map((id) => ({ id, reducer: "r" }))
  const first = await app.run({ scope: "acme", tasks: tasks("a", "b") })
  await expect.poll(async () => (await app.status()).limits[0]?.waiters, soon).toBe(1)
  const second = await app.run({ scope: "globex", tasks: tasks("a", "b") })
  await expect.poll(async () => (await app.status()).limits[0]?.waiters, soon).toBe(3)
  const other = swarm({ name: "other", reducers: { r: { execute: () => 1 } } })
  for (const scope of ["acme", "globex", "globex"]) await other.enqueue({ scope, tasks: one, queue: { key: "line" } })
  await other.enqueue({ scope: "globex", tasks: one })
  return { app, other, services, finish: () => (release.open(), Promise.all([first.result, second.result])) }
}

describe("status", () => {
  it("counts due runs, and each key's and queue's use, over every definition", async () => {
    const { app, finish, services } = await busyFleet()
    const { due, ...rest } = await app.status()
    expect(due.toSorted((a, b) => a.scope.localeCompare(b.scope))).toEqual(
      ["acme", "globex"].map((scope) => ({ scope, definition: "other", count: 1, oldestAge: expect.any(Number) }))
    )
    expect(rest).toEqual({
      limits: [
        {
          key: "api",
          holders: 1,
          waiters: 3,
          heldBackFor: 0,
          scopes: [
            { scope: "globex", holders: 0, waiters: 2 },
            { scope: "acme", holders: 1, waiters: 1 }
          ]
        }
      ],
      queues: [
        {
          key: "line",
          admitted: 1,
          waiting: 2,
          scopes: [
            { scope: "globex", admitted: 0, waiting: 2 },
            { scope: "acme", admitted: 1, waiting: 0 }
          ]
        }
      ]
    })
    const bare = Effect.flatMap(Runs.Runs, (runs) => runs.status())
    expect(await Effect.runPromise(bare.pipe(Effect.provide(Runs.layer()), Effect.provide(services)))).toMatchObject(
      rest
    )
    await finish()
    await expect.poll(async () => (await app.status()).limits, soon).toEqual([])
  })

  it("shows nothing of other scopes within one, and refuses a scope that went missing", async () => {
    const { app } = await busyFleet()
    const status = await app.status({ scope: "globex" })
    expect(status).toMatchObject({ limits: [{ holders: 0, waiters: 2 }], queues: [{ admitted: 0, waiting: 2 }] })
    expect(JSON.stringify(status)).not.toContain("acme")
    expect(await app.status({ scope: "nobody" })).toEqual({ due: [], limits: [], queues: [] })
    expect(await rejection(app.status({ scope: undefined }))).toMatchObject({ _tag: "InvalidInput" })
  })

  it("gives the time for which a key is held back", async () => {
    const { app, services } = await busyFleet()
    const permits = Context.get(services, PermitStore.PermitStore)
    await Effect.runPromise(permits.exchange([{ _tag: "HoldBack", key: "api", millis: 3_600_000 }]))
    expect((await app.status()).limits[0].heldBackFor).toBeGreaterThan(3_000_000)
  })

  it("a list says what a run waits for, with its priority and its queue", async () => {
    const { app, other } = await busyFleet()
    await expect
      .poll(async () => (await app.list({ scope: "globex" })).items[0].waitingFor, soon)
      .toBe('the limit "api"')
    expect((await app.list({ scope: "acme" })).items[0]).not.toHaveProperty("waitingFor")
    await other.enqueue({ scope: "new", tasks: one, priority: -2, queue: { key: "line" } })
    expect((await other.list({ scope: "new" })).items).toMatchObject([
      { priority: -2, queue: { key: "line", concurrency: 1 }, waitingFor: 'its turn in the queue "line"' }
    ])
    expect((await other.list({ scope: "acme" })).items[0]).not.toHaveProperty("waitingFor")
  })
})

/** Metrics are the process's, so each test reads only the series with its own label. */
const watching = async (services, options, use) => {
  const label = crypto.randomUUID()
  const lines = () =>
    Effect.runSync(Metrics.prometheus)
      .split("\n")
      .filter((line) => line.startsWith("effect_swarm_") && line.includes(label))
      .map((line) => line.replace(new RegExp(`,?test="${label}"`), "").replace("effect_swarm_", ""))
  const shows = (...expected) => expect.poll(lines, soon).toEqual(expect.arrayContaining(expected))
  await Effect.promise(() => use({ lines, shows })).pipe(
    Effect.provide(Metrics.layer({ interval: 5, ...options })),
    Effect.provide(services),
    Effect.tagMetrics("test", label),
    Effect.runPromise
  )
  return lines()
}

describe("the metrics", () => {
  it("follow the status, and drop to 0 with what they count, and once their layer has closed", async () => {
    const { finish, services } = await busyFleet()
    const left = await watching(services, {}, async ({ shows }) => {
      await shows(
        'due_runs{scope="acme",definition="other"} 1',
        'limit_holders{key="api"} 1',
        'limit_waiters{key="api"} 3',
        'queue_admitted_runs{key="line"} 1',
        'queue_waiting_runs{key="line"} 2',
        "status_fresh{} 1"
      )
      await finish()
      await shows('limit_holders{key="api"} 0', 'limit_waiters{key="api"} 0', 'queue_waiting_runs{key="line"} 2')
    })
    expect(left).toContain('queue_waiting_runs{key="line"} 0')
    expect(left.filter((line) => !line.endsWith(" 0"))).toEqual([])
  })

  it("have a bounded number of series however many scopes come and go, and lose no run from their sum", async () => {
    const { services, swarm } = await world()
    const app = swarm({ reducers: { r: { execute: () => 1 } } })
    await watching(services, { maxSeries: 3 }, async ({ lines, shows }) => {
      const enqueue = (scopes) => Promise.all(scopes.map((scope) => app.enqueue({ scope, tasks: one })))
      const early = await enqueue(["a", "b", "c", "d", "e"])
      await shows('due_runs{overflow="true"} 2')
      for (const handle of early) await handle.cancel()
      await enqueue(["f", "g", "h", "i"])
      await shows('due_runs{overflow="true"} 4')
      const values = lines()
        .filter((line) => line.startsWith("due_runs"))
        .map((line) => line.at(-1))
      expect(values.toSorted()).toEqual(["0", "0", "0", "4"])
    })
  })

  it("keep half of their series for keys that something waits for", async () => {
    const { services, swarm } = await world()
    const app = swarm({ reducers: { r: { execute: () => 1 } } })
    const join = (key) => app.enqueue({ scope: "acme", tasks: one, queue: { key } })
    for (const key of ["a", "b", "c"]) await join(key)
    await watching(services, { maxSeries: 2 }, async ({ shows }) => {
      await shows('queue_admitted_runs{key="a"} 1', 'queue_admitted_runs{overflow="true"} 2')
      await join("c")
      await shows('queue_waiting_runs{key="c"} 1')
    })
  })

  it("keep anyone's text within its label", async () => {
    const { services, swarm } = await world()
    const app = swarm({ reducers: { r: { execute: () => 1 } } })
    for (const scope of ['a"} 9\nb\\', "\ud800", "\ud801"]) await app.enqueue({ scope, tasks: one })
    const labels = [String.raw`a\"} 9\\nb\\`, String.raw`\\ud800`, String.raw`\\ud801`]
    await watching(services, {}, ({ shows }) =>
      shows(...labels.map((text) => `due_runs{scope="${text}",definition="test"} 1`))
    )
  })

  it("with promises, ask the store only once started, keep their values while it fails, and end with the swarm", async () => {
    const { swarm } = await world()
    const seen = { calls: 0, isDown: false }
    const app = swarm({
      name: "promised",
      reducers: { r: { execute: () => 1 } },
      wrap: (store) => ({
        dueRuns: (scopes) => (seen.calls++, seen.isDown ? Effect.die("Down.") : store.dueRuns(scopes))
      })
    })
    await app.finish(one)
    await app.enqueue({ scope: "acme", tasks: one })
    expect(seen.calls).toBe(0)
    for (const bad of [{ interval: 0 }, { maxSeries: 0 }, { every: 5 }])
      expect(await rejection(startMetrics(app, bad))).toMatchObject({ _tag: "InvalidInput" })

    const { prometheus } = await startMetrics(app, { interval: 5 })
    const series = 'effect_swarm_due_runs{scope="acme",definition="promised"}'
    await expect.poll(prometheus, soon).toContain(`${series} 1\n`)
    seen.isDown = true
    await expect.poll(prometheus, soon).toContain("\neffect_swarm_status_fresh 0\n")
    expect(prometheus()).toContain(`${series} 1\n`)
    seen.isDown = false
    await expect.poll(prometheus, soon).toContain("\neffect_swarm_status_fresh 1\n")
    await app.close()
    expect(prometheus()).toContain(`${series} 0\n`)
  })

  it("are written for Prometheus whatever their kind", () => {
    const times = Metric.histogram("own.time", MetricBoundaries.fromIterable([1, 10]), "Two\nlines")
    const recent = Metric.summary({ name: "own_recent", maxAge: "1 hour", maxSize: 9, error: 0, quantiles: [0.5] })
    const rising = Metric.counter("own_rising", { incremental: true })
    const updates = [
      ...[0.5, 5, 50].map((time) => Metric.update(times, time)),
      Metric.update(Metric.tagged(rising, "a-b", "x"), 2),
      Metric.update(Metric.counter("own_level"), -1),
      Metric.update(Metric.tagged(rising, "a-b", "y"), 3),
      Metric.update(Metric.frequency("own_words"), "yes"),
      Metric.update(recent, 7)
    ]
    const text = Effect.runSync(Effect.zipRight(Effect.all(updates), Metrics.prometheus))
    for (const family of [
      '# HELP own_time Two\\nlines\n# TYPE own_time histogram\nown_time_bucket{le="1"} 1\nown_time_bucket{le="10"} 2\nown_time_bucket{le="+Inf"} 3\nown_time_sum 55.5\nown_time_count 3\n',
      '# TYPE own_rising counter\nown_rising{a_b="x"} 2\nown_rising{a_b="y"} 3\n',
      "# TYPE own_level gauge\nown_level -1\n",
      '# TYPE own_words counter\nown_words{value="yes"} 1\n',
      '# TYPE own_recent summary\nown_recent{quantile="0.5"} 7\nown_recent_sum 7\nown_recent_count 1\n'
    ])
      expect(text).toContain(family)
  })
})
