import { type Agent, Model, type Reducer, SwarmStore, type Tool } from "@effect-swarm/core"
import { createSwarm } from "@effect-swarm/core/promise"
import { SqliteStore } from "@effect-swarm/store-sqlite"
import { ScriptedModel } from "@effect-swarm/testing"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import assert from "node:assert/strict"
import { randomUUID } from "node:crypto"
import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import type { Bounds } from "../bounds.ts"
import type { Store } from "../ways.ts"

const MiB = 1024 * 1024

interface Setup {
  readonly agent?: Agent.Any
  readonly reducers?: Record<string, Reducer.Any>
  readonly script?: (request: Model.Request) => ScriptedModel.Step
}

const open = ({ agent = {}, reducers = {}, script = () => "Done." }: Setup, store: Store) => {
  // A scripted model keeps its requests, which is no part of what is measured.
  const model = ScriptedModel.make(script)
  const generate: Model.Model["generate"] = (request) =>
    Effect.suspend(() => Model.generate(ScriptedModel.make(script), request))
  return createSwarm<any, any>({
    name: "bounds",
    dynamic: {},
    agents: { agent },
    reducers: { idle: { execute: () => null }, ...reducers },
    store,
    model: Layer.succeed(Model.Model, { ...model, generate })
  })
}

type Swarm = ReturnType<typeof open>

const using =
  (setup: Setup, use: (swarm: Swarm, key: { scope: string; runId: string }) => Promise<void>) =>
  async (store: Store) => {
    const swarm = open(setup, store)
    try {
      await use(swarm, { scope: "bounds", runId: randomUUID() })
    } finally {
      await swarm.close()
    }
  }

/** Runs one agent beside a bystander, which must complete, and checks the one error that the run then has. */
const agentFails = (setup: Setup, error: RegExp) =>
  using(setup, async (swarm, key) => {
    const tasks = [
      { id: "bystander", reducer: "idle" },
      { id: "a", agent: "agent", prompt: "Go." }
    ]
    const snapshot = await (await swarm.run({ ...key, tasks })).result
    const [failed, ...others] = snapshot.tasks.filter(({ status }) => status !== "completed")
    assert.equal(others.length, 0)
    assert.match(failed?.error?.message ?? "It completed.", error)
  })

/** Text that shares no memory with any other. */
const fresh = (length: number) => Buffer.alloc(length, randomUUID()).toString("latin1")

const times = <A>(count: number, make: (index: number) => A) => Array.from({ length: count }, (_, index) => make(index))

const calling = (count: number, args: unknown = {}) => ({
  toolCalls: times(count, () => ({ name: "tool", arguments: args }))
})

const withTool = (execute: Tool.Any["execute"], more?: Partial<Tool.Any>): Agent.Any => ({
  tools: { tool: { description: "", execute, ...more } }
})

const delegator: Agent.Any = withTool((_, { runAgent }) => runAgent(delegator, { prompt: "Go on." }))

const joining = (count: number, check: (swarm: Swarm, key: { scope: string; runId: string }) => Promise<void>) =>
  using(
    {
      reducers: { big: { execute: () => fresh(10 * MiB) }, join: { execute: (results) => Object.keys(results).length } }
    },
    async (swarm, key) => {
      const big = times(count, (index) => ({ id: `${index}`, reducer: "big" }))
      const after = big.map(({ id }) => id)
      const joins = [
        { id: "join", reducer: "join", after },
        { id: "reader", agent: "agent", prompt: "Read.", after }
      ]
      const run = await swarm.run({ ...key, tasks: [...big, ...joins] })
      for await (const _ of run.events()) continue
      assert.match((await swarm.getTask(key, "reader")).error?.message ?? "", /limit for a prompt is 16 MiB/)
      await check(swarm, key)
    }
  )

export const bounds: Bounds = {
  "a model that keeps delegating": agentFails({ agent: delegator, script: () => calling(1) }, /1,000 model calls/),

  "a model that keeps spawning": using(
    { agent: { spawn: () => times(2, (index) => ({ key: `${index}`, agent: "agent", prompt: "Go on." })) } },
    async (swarm, key) => {
      const { tasks } = await (await swarm.run({ ...key, tasks: [{ id: "a", agent: "agent", prompt: "Go." }] })).result
      assert.equal(tasks.length, 1001)
      assert.match(tasks.at(-1)?.error?.message ?? "", /may spawn 1,000/)
    }
  ),

  "a reply with 5,000 calls of 50 kB": agentFails(
    { agent: withTool(() => fresh(50_000)), script: () => calling(5000) },
    /5,000 tool calls, and the limit is 1,000/
  ),

  "replies with 1,000 calls of 50 kB": agentFails(
    { agent: withTool(() => fresh(50_000)), script: () => calling(1000) },
    /conversation holds \d+ MiB, and the limit is \d+ MiB/
  ),

  "a reply with 100 calls of 10 MiB": agentFails(
    { agent: withTool(() => fresh(10 * MiB)), script: () => calling(100) },
    /conversation holds [\d,]+ MiB, and the limit is \d+ MiB/
  ),

  "arguments with 2,000,000 faults": agentFails(
    {
      agent: { ...withTool(() => 1, { parameters: Schema.Struct({ ids: Schema.Array(Schema.String) }) }), maxSteps: 2 },
      script: ({ tools }) => calling(1, { ids: times(tools.length * 2_000_000, () => 0) })
    },
    /no accepted answer after 2 steps/
  ),

  "a join after 17 outputs of 10 MiB": joining(17, async (swarm, key) => {
    assert.equal((await swarm.getTask(key, "join")).result?.output, 17)
  }),

  "a join after 60 outputs of 10 MiB": joining(60, async (swarm, key) => {
    const tooMuch = /601 MiB, and the limit is \d+ MiB/
    assert.match((await swarm.getTask(key, "join")).error?.message ?? "", tooMuch)
    await assert.rejects((await swarm.attach(key)).result, tooMuch)
    assert.equal((await swarm.getPage(key, { limit: 2 })).tasks.length, 2)
    const rerun = await swarm.rerun(key)
    let length = 0
    for await (const event of rerun.events({ bodies: true }))
      if (event.type === "task.completed") length += String(event.body).length
    assert.equal(length, 600 * MiB)
    const folder = mkdtempSync(join(tmpdir(), "swarm-limits-"))
    const into = createSwarm({ name: "bounds", store: SqliteStore.layer({ path: join(folder, "into.db") }) })
    try {
      assert.equal((await into.getPage(await into.import(swarm.export(key)), { limit: 1 })).run.counts.completed, 60)
    } finally {
      await into.close()
      rmSync(folder, { recursive: true })
    }
  }),

  "600 events of 1 MiB": async (store) => {
    // A driver would need a larger heap, so the errors grow on their way to the store.
    const key = { scope: "bounds", runId: randomUUID() }
    const lengthen = (event: SwarmStore.StoredEvent) => ({ data: event.data.replace("No.", fresh(MiB)) })
    const lengthening = Layer.map(store, (context) => {
      const inner = Context.get(context, SwarmStore.SwarmStore)
      const commit: typeof inner.commit = (run, given) =>
        inner.commit(run, { ...given, events: given.events.map(lengthen) })
      // A checkpoint would have the errors as the driver knew them.
      return Context.make(SwarmStore.SwarmStore, { ...inner, commit, saveCheckpoint: () => Effect.succeed(false) })
    })
    await using({ reducers: { bad: { execute: () => Promise.reject("No.") } } }, async (swarm) => {
      const tasks = times(600, (index) => ({ id: `${index}`, reducer: "bad" }))
      await (
        await swarm.run({ ...key, tasks })
      ).result
      let length = 0
      for await (const event of swarm.events(key))
        if (event.type === "task.failed") length += event.error.message.length
      assert.equal(length, 600 * MiB)
      const tooMuch = /errors of the run's tasks take at least \d+ MiB, and the limit/
      await assert.rejects(swarm.rerun(key), tooMuch)
      await assert.rejects(swarm.get(key), tooMuch)
    })(lengthening)
  },

  "10 outputs of 3 MiB of empty objects": using(
    { reducers: { dense: { execute: () => times(MiB, () => ({})) } } },
    async (swarm, key) => {
      const run = await swarm.run({ ...key, tasks: times(10, (index) => ({ id: `${index}`, reducer: "dense" })) })
      const tooMuch = /take at least \d+ MiB, and the limit is \d+ MiB/
      await assert.rejects(run.result, tooMuch)
      await assert.rejects(swarm.get(key), tooMuch)
      await assert.rejects(
        swarm.bodies(
          key,
          times(100, (index) => index + 1)
        ),
        tooMuch
      )
    }
  ),

  "a channel of 4,000 notes of 60 kB": using(
    {
      reducers: {
        write: { execute: (_, { post }) => void times(100, () => post({ text: fresh(60_000) })) },
        read: { execute: (_, { readChannel }) => readChannel("main") }
      }
    },
    async (swarm, key) => {
      const writers = times(40, (index) => ({ id: `${index}`, reducer: "write" }))
      const tasks = [...writers, { id: "read", reducer: "read", after: writers.map(({ id }) => id) }]
      const snapshot = await (await swarm.run({ ...key, tasks })).result
      assert.match(snapshot.tasks.at(-1)?.error?.message ?? "", /notes hold \d+ MiB, and the limit/)
      await assert.rejects(swarm.readChannel(key, "main"), /Read them in pages/)
    }
  ),

  "3,000 tasks with 3,000 misspelt dependencies each": using({}, async (swarm, key) => {
    const dependsOn = times(3000, (index) => `page_${index}`)
    const tasks = times(3000, (index) => ({ id: `page-${index}`, reducer: "idle", dependsOn }))
    await assert.rejects(swarm.run({ ...key, tasks }), /"page-0" waits for "page_0", and no task has that id/)
  })
}
