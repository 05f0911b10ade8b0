import { Agent, type ChildDefinition, type Model, Reducer, Swarm, Tool } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import * as Random from "effect/Random"
import { errandsOf } from "./Errands.ts"
import type { Attempt, Ledger } from "./Ledger.ts"

export const scope = "chaos"

export const timing = { leaseTtl: 1000, pollInterval: 150, drainGrace: 2000, abortGrace: 200 }

const usage = { inputTokens: 10, outputTokens: 90 }

/** What the model asks for at each step. */
const steps = [["lookUp", "pay"], ["refund"]]

/** `pace` is the longest pause, in milliseconds, on either side of an effect. */
export const define = (ledger: Ledger, { leaseTtl = timing.leaseTtl, pace = 200 } = {}) => {
  const pause = Effect.flatMap(Random.nextIntBetween(0, pace), Effect.sleep)

  const perform =
    (action: string, safe: boolean) =>
    (_: unknown, { attempt, runId, taskId }: Attempt) =>
      Effect.gen(function* () {
        yield* pause
        ledger.append({ kind: "effect", runId, taskId, attempt, action, safe })
        yield* pause
        return "done"
      })

  const model: Model.Model = {
    id: "scripted",
    provider: "scripted",
    maxOutputTokens: 120,
    generate: ({ messages }) =>
      Effect.gen(function* () {
        const [prompt] = messages.flatMap((message) => (message.role === "user" ? message.content : []))
        const runId = prompt?.type === "text" ? prompt.text : ""
        ledger.append({ kind: "model", runId, tokens: usage.inputTokens + usage.outputTokens })
        yield* pause
        const calls = steps[messages.filter(({ role }) => role === "tool").length]
        const content = calls?.map((name) => ({ type: "tool-call", id: name, name, arguments: "{}" }) as const)
        return { content: content ?? [{ type: "text", text: "done" }], finish: "stop", usage }
      })
  }

  const tools = {
    lookUp: Tool.make({ description: "Finds the order.", idempotent: true, execute: perform("lookUp", true) }),
    pay: Tool.make({ description: "Pays the supplier.", execute: perform("pay", false) }),
    refund: Tool.make({ description: "Refunds the buyer.", needsApproval: true, execute: perform("refund", false) })
  }

  const errands = errandsOf(ledger, pause, pace, (): ChildDefinition => definition)
  const definition = Swarm.define({
    name: "chaos",
    ...timing,
    leaseTtl,
    concurrency: 3,
    dynamic: {},
    agents: { clerk: Agent.make({ model, tools }) },
    reducers: {
      ...errands,
      read: Reducer.make({ execute: perform("read", true) }),
      charge: Reducer.make({ execute: perform("charge", false) }),
      flaky: Reducer.make({
        retry: { attempts: 2, delay: pace },
        execute: (results, context) =>
          context.attempt === 1 ? Effect.fail(new Error("Not yet.")) : perform("flaky", false)(results, context)
      }),
      split: Reducer.make({
        execute: (results, context) => {
          context.spawn([
            { key: "read", reducer: "read", replay: "safe" },
            { key: "charge", reducer: "charge" }
          ])
          return perform("split", true)(results, context)
        }
      })
    }
  })
  return definition
}

export type Definition = ReturnType<typeof define>

export interface Limit {
  readonly modelCalls?: number
  readonly tokens?: number
}

/** A run to enqueue, and what the operator will say when it asks for an approval. */
export interface Order {
  readonly runId: string
  readonly tasks: ReadonlyArray<Swarm.TaskOf<Definition>>
  readonly budget: Limit
  readonly admission: ReadonlyArray<{ readonly key: string; readonly limit: Limit }>
  readonly verdict: "approve" | "deny" | "cancel"
}

const graph: Order["tasks"] = [
  { id: "read", reducer: "read", replay: "safe" },
  { id: "split", reducer: "split", replay: "safe" },
  { id: "flaky", reducer: "flaky" },
  { id: "charge", reducer: "charge", dependsOn: ["read"] },
  { id: "total", reducer: "read", replay: "safe", dependsOn: ["charge", "flaky"], afterTree: ["split"] }
]

const errands: Order["tasks"] = [
  { id: "errand", reducer: "errand" },
  { id: "haggle", reducer: "haggle", delay: 100 }
]

export const plainOrder = (runId: string, tasks: Order["tasks"] = []): Order => ({
  runId,
  tasks,
  budget: {},
  admission: [],
  verdict: "approve"
})

/** Every other run is a team of agents, and the rest are graphs and errands by turns. A team wants nine model calls, and four teams share a budget for 26. */
export const orderOf = (index: number): Effect.Effect<Order> =>
  Effect.gen(function* () {
    const runId = `run-${index}`
    if (index % 2 === 0) return plainOrder(runId, index % 4 === 0 ? graph : errands)
    const group = Math.floor(index / 8)
    return {
      runId,
      tasks: [
        { id: "a", agent: "clerk", prompt: runId, replay: "safe" },
        { id: "b", agent: "clerk", prompt: runId, replay: "safe" },
        { id: "c", agent: "clerk", prompt: runId },
        { id: "charge", reducer: "charge", after: ["a", "b", "c"] }
      ],
      budget: yield* Random.choice([{ modelCalls: 7 }, { tokens: 900 }, { modelCalls: 30 }, { tokens: 5000 }] as const),
      admission: [{ key: `group-${group}`, limit: group % 2 === 0 ? { modelCalls: 26 } : { tokens: 2600 } }],
      verdict: yield* Random.choice(["approve", "approve", "approve", "approve", "deny", "cancel"] as const)
    }
  })
