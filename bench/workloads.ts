import assert from "node:assert/strict"
import { randomUUID } from "node:crypto"
import { SwarmStore } from "@effect-swarm/core"
import { createSwarm } from "@effect-swarm/core/promise"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { board } from "./board.ts"
import { counted, median, open, type Task, task, timed, times } from "./harness.ts"
import type { Fresh } from "./stores.ts"

/** One sample's figures, by the name of their row in the report. */
export type Figures = Record<string, number>

export type Workload = (fresh: () => Promise<Fresh>) => Promise<Figures>

const fanOf = (width: number) => {
  const middle = times(width, (n) => task(`t${n}`, "first"))
  return [task("first"), ...middle, { ...task("join"), dependsOn: middle.map(({ id }) => id) }]
}

const chainOf = (prefix: string, length: number) =>
  times(length, (n) => task(`${prefix}${n}`, ...(n > 0 ? [`${prefix}${n - 1}`] : [])))

/** Finishes `runs` copies of a graph, `atOnce` at a time. */
const measure = async (fresh: Fresh, tasks: ReadonlyArray<Task>, runs = 1, atOnce = 1) => {
  const { counts, finish, swarm } = await open(fresh)
  let left = runs
  const lane = async () => {
    while (left-- > 0) await finish(tasks)
  }
  const millis = await timed(() => Promise.all(times(atOnce, lane)))
  await swarm.close()
  assert.equal(counts.executed, runs * tasks.length)
  return { millis, rate: (counts.executed / millis) * 1000, commits: counts.commits }
}

const fan: Workload = async (fresh) => {
  const store = await fresh()
  const { rate } = await measure(store, fanOf(10_000))
  return { "fan, tasks/s": rate, ...(store.bytes && { "fan, stored bytes a task": store.bytes() / 10_002 }) }
}

const chain: Workload = async (fresh) => {
  const { commits, rate } = await measure(await fresh(), chainOf("t", 1000))
  return { "chain, tasks/s": rate, "chain, commits for 1,000 tasks": commits }
}

const many: Workload = async (fresh) => {
  const diamond = [task("a"), task("b", "a"), task("c", "a"), task("d", "a"), task("e", "b", "c", "d")]
  return { "many, tasks/s": (await measure(await fresh(), diamond, 200, 50)).rate }
}

const straggler: Workload = async (fresh) => {
  const sleeps = (prefix: string, phase: number) =>
    chainOf(prefix, 10).map((each, n) => ({ ...each, input: n % 2 === phase ? 100 : 10 }))
  return { "straggler, × ideal": (await measure(await fresh(), [...sleeps("a", 0), ...sleeps("b", 1)])).millis / 550 }
}

const bigFan: Workload = async (fresh) => {
  const { rate } = await measure(await fresh(), fanOf(100_000))
  return { "fan at 100,000, tasks/s": rate, "fan at 100,000, peak RSS in MB": process.resourceUsage().maxRSS / 1024 }
}

const agent: Workload = async (fresh) => {
  const { ScriptedModel } = await import("@effect-swarm/testing")
  const steps = async (length: number) => {
    const { counts, store } = counted(await fresh())
    const swarm = createSwarm({
      name: "bench",
      store,
      model: ScriptedModel.layer((_, index) => (index < length ? { toolCalls: [{ name: "step" }] } : "done")),
      agents: {
        a: { maxSteps: 1000, tools: { step: { description: "Takes a step.", execute: () => ({ ok: true }) } } }
      }
    })
    const { run } = await (await swarm.run({ scope: "bench", tasks: [{ id: "t", agent: "a", prompt: "Go." }] })).result
    await swarm.close()
    assert.deepEqual([run.status, run.usage.modelCalls], ["completed", length + 1])
    return counts
  }
  const [short, long] = [await steps(200), await steps(400)]
  return {
    "agent, commits a step": (long.commits - short.commits) / 200,
    "agent, bytes of 400 steps over 200": long.bytes / short.bytes
  }
}

/** Times a claim and a list among 1,000 finished runs, and then among 100,000, which are copies of a real one. */
const history: Workload = async (fresh) => {
  const { layer } = await fresh()
  const program = Effect.gen(function* () {
    const store = yield* SwarmStore.SwarmStore
    const shared = { layer: Layer.succeed(SwarmStore.SwarmStore, store) }
    const { finish, swarm } = yield* Effect.promise(() => open(shared))
    yield* Effect.promise(() => finish([task("t")]))
    const [head] = yield* store.list({ limit: 1 })
    assert(head)
    const events = (yield* store.events(head, 0, 100)).map((data) => ({ data }))
    const copy = (n: number) => {
      const origin = {
        ...head,
        runId: randomUUID(),
        uid: randomUUID().replaceAll("-", ""),
        createdAt: head.createdAt - n
      }
      return store.create({ origin, head, events, lease: null })
    }
    const claim = async () => {
      await swarm.enqueue({ scope: "bench", tasks: [task("t")] })
      let results: Array<Promise<unknown>> = []
      const millis = await timed(async () => (results = (await swarm.recover()).map(({ result }) => result)))
      assert.equal((await Promise.all(results)).length, 1)
      return millis
    }
    const list = () =>
      timed(async () =>
        assert.equal((await swarm.list({ scope: "bench", status: "completed", limit: 50 })).items.length, 50)
      )
    const typical = async (sample: () => Promise<number>) => {
      const samples: Array<number> = []
      while (samples.length < 200) samples.push(await sample())
      return median(samples.slice(100))
    }
    const grow = (count: number) =>
      Effect.zipRight(
        Effect.forEach(
          times(count, (n) => n),
          copy,
          { concurrency: 16, discard: true }
        ),
        Effect.promise(async () => ({ claim: await typical(claim), list: await typical(list) }))
      )
    const [few, all] = [yield* grow(1000), yield* grow(99_000)]
    yield* Effect.promise(swarm.close)
    return {
      "claim, 100,000 runs over 1,000": all.claim / few.claim,
      "list, 100,000 runs over 1,000": all.list / few.list
    }
  })
  return Effect.runPromise(Effect.provide(program, layer))
}

export const workloads = { fan, chain, many, straggler, "big-fan": bigFan, agent, board, history }

export type WorkloadName = keyof typeof workloads
