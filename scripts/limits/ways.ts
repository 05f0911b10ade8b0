// The ways in which something can reach a run. Each checks that it came back whole, or else rejects with the refusal.
import { Model, type Reducer, type RunKey, type Swarm, type SwarmStore } from "@effect-swarm/core"
import { createSwarm } from "@effect-swarm/core/promise"
import { Dashboard } from "@effect-swarm/dashboard"
import { ScriptedModel } from "@effect-swarm/testing"
import * as Effect from "effect/Effect"
import type * as Layer from "effect/Layer"
import assert from "node:assert/strict"
import { randomUUID } from "node:crypto"
import { isDeepStrictEqual } from "node:util"

export type Store = Layer.Layer<SwarmStore.SwarmStore, unknown>

export type Way<A> = (given: A, store: Store) => Promise<void>

type Task = Swarm.Task<any, any>

export type Labels = Readonly<Record<string, string>>

interface Setup {
  readonly tasks?: ReadonlyArray<Task>
  readonly key?: { readonly scope?: string; readonly runId?: string }
  readonly labels?: Labels
  /** What the reducer `subject` does. */
  readonly execute?: (context: Reducer.Context) => unknown
  readonly tool?: () => unknown
  /** What the application does while the run goes on. */
  readonly meanwhile?: (swarm: ReturnType<typeof open>, key: RunKey) => Promise<void>
}

const done = "Done."

/** Calls its tool if it has one, and answers with the start of a failed call's result. */
const script = ({ messages, tools }: Model.Request): ScriptedModel.Step => {
  const last = messages.at(-1)
  if (last?.role === "tool") return last.results.map((one) => (one.isError ? Model.textOf(one.content) : done)).join("")
  return tools.length > 0 ? { toolCalls: [{ name: "tool", arguments: {} }] } : done
}

const subject: Task = { id: "subject", reducer: "subject" }

const open = ({ execute, tool }: Pick<Setup, "execute" | "tool">, store: Store) =>
  createSwarm<any, any>({
    name: "limits",
    concurrency: 64,
    dynamic: {},
    store,
    model: ScriptedModel.layer(script),
    agents: { agent: { tools: tool ? { tool: { description: "Gives a result.", execute: tool } } : {} } },
    reducers: {
      idle: { execute: () => null },
      subject: { execute: (_: unknown, context: Reducer.Context) => execute?.(context) }
    }
  })

/** Runs the tasks beside a bystander, which must complete whatever becomes of them, and gives them as stored. */
export const finish = async (setup: Setup, store: Store) => {
  const swarm = open(setup, store)
  const key = { scope: "limits", runId: randomUUID(), ...setup.key }
  try {
    const tasks = [{ id: "bystander", reducer: "idle" }, ...(setup.tasks ?? [subject])]
    const run = await swarm.run({ ...key, tasks, labels: setup.labels })
    await setup.meanwhile?.(swarm, key)
    const snapshot = await run.result
    const [bystander, ...others] = snapshot.tasks
    assert.equal(bystander?.status, "completed")
    const failed = others.filter(({ status }) => status !== "completed")
    assert.ok(failed.length <= 1, `${failed.length} tasks did not complete.`)
    if (failed[0]) throw new Error(failed[0].error?.message)
    const said = setup.tool && (await swarm.conversation(key, "subject"))
    const listed = setup.labels && (await swarm.list({ labels: setup.labels })).items
    return { run: snapshot.run, tasks: others, said, listed, notes: await swarm.readChannel(key, "main") }
  } finally {
    await swarm.close()
  }
}

// The assertion's own message would print both values.
export const same = (actual: unknown, expected: unknown) =>
  assert.ok(isDeepStrictEqual(actual, expected), "It came back changed.")

export const firstTasks: Way<ReadonlyArray<Task>> = async (tasks, store) =>
  same(
    (await finish({ tasks }, store)).tasks.map(({ task }) => task),
    tasks
  )

export const spawns: Way<ReadonlyArray<Task>> = async (requests, store) => {
  const { tasks } = await finish({ execute: ({ spawn }) => spawn(requests) }, store)
  same(
    tasks.slice(1).map(({ task }) => task),
    requests
  )
}

export const generations: Way<number> = async (depth, store) => {
  const execute = ({ input, spawn }: Reducer.Context) => {
    const next = Number(input ?? 0) + 1
    if (next <= depth) spawn([{ key: "k", reducer: "subject", input: next }])
  }
  same((await finish({ execute }, store)).tasks.length, depth + 1)
}

export const scope: Way<string> = async (text, store) =>
  same((await finish({ key: { scope: text } }, store)).run.scope, text)

export const runId: Way<string> = async (text, store) =>
  same((await finish({ key: { runId: text } }, store)).run.runId, text)

export const labels: Way<Labels> = async (given, store) => {
  const { listed = [], run } = await finish({ labels: given }, store)
  same([run.labels, listed[0]?.runId], [given, run.runId])
}

export const output: Way<unknown> = async (value, store) =>
  same((await finish({ execute: () => value }, store)).tasks[0]?.result?.output, value)

/** A result past the limit fails the call, of which the model is told. */
export const toolResult: Way<unknown> = async (value, store) => {
  const task = { id: "subject", agent: "agent", prompt: "Go." }
  const { said = [], tasks } = await finish({ tasks: [task], tool: () => value }, store)
  const answer = tasks[0]?.result?.output
  if (answer !== done) throw new Error(String(answer))
  const results = said.flatMap((message) => (message.role === "tool" ? message.results : []))
  same(
    results.map(({ content }) => Model.textOf(content)),
    [typeof value === "string" ? value : JSON.stringify(value)]
  )
}

export const note: Way<string> = async (text, store) =>
  same((await finish({ execute: ({ post }) => post({ text }) }, store)).notes[0]?.text, text)

/** Sends JSON that is padded to this many bytes, with no declared length, to a dashboard of its own. */
export const httpBody: Way<number> = (bytes, store) =>
  Effect.gen(function* () {
    const { run } = yield* Effect.promise(() => finish({}, store))
    const token = randomUUID()
    const { url } = yield* Dashboard.serve({ token })
    const spaces = Buffer.alloc(1024, " ")
    const body = async function* () {
      yield Buffer.from("{}".padEnd(spaces.length))
      for (let sent = spaces.length; sent < bytes; sent += spaces.length) yield spaces
    }
    const response = yield* Effect.promise(() =>
      fetch(new URL(`api/runs/${run.runId}/fork?scope=${run.scope}`, url), {
        method: "POST",
        headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
        body: body(),
        duplex: "half"
      })
    )
    const reply = yield* Effect.promise(() => response.text())
    if (!response.ok) yield* Effect.fail(new Error(reply))
  }).pipe(Effect.scoped, Effect.provide(store), Effect.runPromise)
