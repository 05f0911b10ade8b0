import { PermitStore } from "@effect-swarm/core"
import { expect, it } from "@effect/vitest"
import { Context, Effect, Layer } from "effect"
import { vi } from "vitest"
import { ask, call, gate, key, never, one, outputOf, until } from "../support.ts"

const many = (count, task) => Array.from({ length: count }, (_, id) => ({ ...task(id), id: String(id) }))

export const limits = (open) => {
  it("keeps a key's concurrency over runs, scopes and workers", async () => {
    const world = await open()
    const [live, peak] = [{}, {}]
    const execute = async (_, { input }) => {
      live[input] = (live[input] ?? 0) + 1
      peak[input] = Math.max(peak[input] ?? 0, live[input])
      await new Promise((resolve) => setTimeout(resolve, 30))
      live[input]--
    }
    const options = { reducers: { r: { execute, rateLimit: { key: ({ input }) => `host:${input}`, concurrency: 2 } } } }
    const swarms = [world.swarm(options), world.swarm(options)]
    const tasks = many(6, (id) => ({ reducer: "r", input: id % 2 ? "a" : "b" }))
    const runs = await Promise.all(["s", "s", "t"].map((scope) => swarms[0].enqueue({ scope, tasks })))
    await Promise.all(swarms.map((swarm) => swarm.startWorker({ capacity: 2 })))
    for (const run of runs) expect((await run.result).run.status).toBe("completed")
    expect(Math.max(peak.a, peak.b)).toBe(2)
  })

  it("a run that waits for a permit names it, gives up its place, and is woken when it comes back", async () => {
    const world = await open()
    const release = gate()
    const search = { description: "", rateLimit: { key: "search", concurrency: 1 }, execute: () => release }
    const options = {
      agents: { a: { tools: { search } } },
      reducers: { r: { execute: () => "quick" } },
      script: ({ messages }) => (messages.length === 1 ? call("search") : "Done.")
    }
    const holder = await world.swarm(options).run({ scope: "other", tasks: ask })
    for await (const { type } of holder.events()) if (type === "tool.started") break
    const swarm = world.swarm(options)
    const waiter = await swarm.enqueue({ ...key, tasks: ask })
    await swarm.startWorker({ capacity: 1 })
    expect(await until(swarm, "waiting")).toMatchObject({ waitingFor: 'the limit "search"' })
    expect(outputOf(await (await swarm.enqueue({ scope: "s", tasks: one })).result, "t")).toBe("quick")
    await vi.waitFor(async () => expect(await world.head()).toMatchObject({ lease: null, wakeAt: null }), 20_000)
    release.open("Found.")
    expect((await waiter.result).tasks[0]).toMatchObject({ status: "completed", attempt: 1 })
  })

  it("a dead holder's permit runs out, and goes to a run that no driver has", async () => {
    const world = await open()
    const rateLimit = { concurrency: 1 }
    const [held, permits] = [gate(), Context.get(world.services, PermitStore.PermitStore)]
    let isCut = false
    const exchange = (operations) => (isCut ? Effect.never : permits.exchange(operations))
    const dying = world.swarm({
      leaseTtl: 600,
      layer: Layer.succeed(PermitStore.PermitStore, { ...permits, exchange }),
      reducers: { r: { rateLimit, execute: () => (held.open(), never()) } }
    })
    await dying.run({ scope: "dead", tasks: one })
    await held
    const swarm = world.swarm({ reducers: { r: { rateLimit, execute: () => "mine" } } })
    const run = await swarm.enqueue({ ...key, tasks: one })
    await swarm.startWorker()
    await until(swarm, "waiting")
    isCut = true
    expect(outputOf(await run.result, "t")).toBe("mine")
  })
}
