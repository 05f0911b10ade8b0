import { Agent, type ChildDefinition, type Model, Reducer, Swarm, Tool } from "@effect-swarm/core"
import { replicate } from "effect/Array"
import * as Effect from "effect/Effect"
import { identity } from "effect/Function"
import * as Random from "effect/Random"
import { existsSync, writeFileSync } from "node:fs"
import { trueTime } from "./Clocks.ts"
import { errandsOf } from "./Errands.ts"
import type { Attempt, Ledger } from "./Ledger.ts"
import { isBusy, limits, noted, rateLimit } from "./Limits.ts"

/** The first is the schedule's, and has half of the runs. */
export const scopes = ["big", "big", "medium", "small"] as const

export const timing = { leaseTtl: 1000, pollInterval: 150, drainGrace: 2000, abortGrace: 200 }

export const drillLease = 4000

export const alarmDelay = 700

const gateOf = (ledger: Ledger, runId: string) => `${ledger.path}.${runId}`

/** Lets a drill's run finish. */
export const openGate = (ledger: Ledger, runId: string): void => writeFileSync(gateOf(ledger, runId), "")

const readsOf = ({ scope }: { readonly scope: string }) => `reads:${scope}`

const usage = { inputTokens: 10, outputTokens: 90 }

/** What the model asks for at each step. */
const steps = [["lookUp", "pay"], ["refund"]]

/** `pace` is the longest pause, in milliseconds, on either side of an effect. */
export const define = (ledger: Ledger, { leaseTtl = timing.leaseTtl, name = "chaos", pace = 200 } = {}) => {
  const pause = Effect.flatMap(Random.nextIntBetween(0, pace), Effect.sleep)

  const perform =
    (action: string, safe: boolean, key?: string) =>
    (_: unknown, { attempt, runId, taskId }: Attempt) => {
      const effect = Effect.sync(() => ledger.append({ kind: "effect", runId, taskId, attempt, action, safe }))
      return Effect.as(noted(ledger, runId, key, Effect.all([pause, effect, pause])), "done")
    }

  const model: Model.Model = {
    id: "scripted",
    provider: "scripted",
    maxOutputTokens: 120,
    rateLimit: rateLimit("model"),
    generate: ({ messages }) =>
      Effect.gen(function* () {
        const [prompt] = messages.flatMap((message) => (message.role === "user" ? message.content : []))
        const runId = prompt?.type === "text" ? prompt.text : ""
        ledger.append({ kind: "model", runId, tokens: usage.inputTokens + usage.outputTokens })
        yield* noted(ledger, runId, "model", pause)
        const calls = steps[messages.filter(({ role }) => role === "tool").length]
        const content = calls?.map((tool) => ({ type: "tool-call", id: tool, name: tool, arguments: "{}" }) as const)
        return { content: content ?? [{ type: "text", text: "done" }], finish: "stop", usage }
      })
  }

  const tools = {
    lookUp: Tool.make({
      description: "Finds the order.",
      idempotent: true,
      rateLimit: rateLimit("search"),
      execute: perform("lookUp", true, "search")
    }),
    pay: Tool.make({
      description: "Pays the supplier.",
      rateLimit: rateLimit("bank"),
      execute: perform("pay", false, "bank")
    }),
    refund: Tool.make({ description: "Refunds the buyer.", needsApproval: true, execute: perform("refund", false) })
  }

  const errands = errandsOf(ledger, pause, pace, (): ChildDefinition => definition)
  const definition = Swarm.define({
    name,
    ...timing,
    leaseTtl,
    concurrency: 3,
    dynamic: {},
    agents: { clerk: Agent.make({ model, tools, rateLimit: rateLimit("clerks") }) },
    reducers: {
      ...errands,
      read: Reducer.make({
        rateLimit: { key: readsOf, ...limits.reads },
        execute: (results, context) => perform("read", true, readsOf(context))(results, context)
      }),
      charge: Reducer.make({ rateLimit: rateLimit("bank"), execute: perform("charge", false, "bank") }),
      think: Reducer.make({ replay: "safe", execute: perform("think", true) }),
      ring: Reducer.make({
        execute: (results, context) => {
          ledger.append({ kind: "wake", runId: context.runId, taskId: context.taskId, name: "alarm", at: trueTime() })
          return perform("ring", true)(results, context)
        }
      }),
      kill: Reducer.make({
        // It gives another run a moment to be caught at work.
        execute: (_, { runId }) =>
          Effect.map(Effect.timeoutOption(Effect.repeat(Effect.sleep(10), { until: isBusy }), 2 * pace), () => {
            ledger.append({ kind: "kill", runId, pid: process.pid })
            process.kill(process.pid, "SIGKILL")
          })
      }),
      moor: Reducer.make({
        rateLimit: rateLimit("berths"),
        execute: (_, { attempt, runId, taskId }) => {
          // Runs look at the same moments, so that they commit together.
          const look = Effect.suspend(() => Effect.sleep(25 - (trueTime() % 25)))
          const gate = Effect.repeat(look, { until: () => existsSync(gateOf(ledger, runId)) })
          return Effect.map(noted(ledger, runId, "berths", gate), () => {
            ledger.append({ kind: "effect", runId, taskId, attempt, action: "moor", safe: false })
            // It fits in no page that a full disk has left.
            return "cargo".repeat(20_000)
          })
        }
      }),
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

export const defineDrills = (ledger: Ledger): Definition => define(ledger, { name: "drills", leaseTtl: drillLease })

export interface Limit {
  readonly modelCalls?: number
  readonly tokens?: number
}

/** A run to enqueue, and what the operator will say when it asks for an approval. */
export interface Order {
  readonly scope: string
  readonly runId: string
  readonly priority?: number
  readonly queue?: { readonly key: string; readonly concurrency: number } | undefined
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
  scope: scopes[0],
  runId,
  tasks,
  budget: {},
  admission: [],
  verdict: "approve"
})

/** A hundred unsafe tasks, each of which kills its worker. */
export const killerOrder = (runId: string): Order => ({
  ...plainOrder(
    runId,
    Array.from({ length: 100 }, (_, index) => ({ id: `kill-${index}`, reducer: "kill" }))
  ),
  priority: 3
})

/** A chain of safe tasks that no limit holds up, so that a killer finds some at work. */
export const healthyOrder = (runId: string, scope: string): Order => ({
  ...plainOrder(
    runId,
    Array.from({ length: 16 }, (_, index) => ({
      id: `${index}`,
      reducer: "think",
      dependsOn: index > 0 ? [`${index - 1}`] : []
    }))
  ),
  scope,
  priority: 2
})

export const alarmOrder = (runId: string): Order =>
  plainOrder(runId, [{ id: "ring", reducer: "ring", replay: "safe", delay: alarmDelay }])

/** Every other run is a team of agents, and the rest are graphs and errands by turns. A team wants nine model calls, and four teams share a budget for 26. */
export const orderOf = (index: number): Effect.Effect<Order> =>
  Effect.gen(function* () {
    const runId = `run-${index}`
    const standing = {
      scope: yield* Random.choice(scopes),
      priority: yield* Random.nextIntBetween(-1, 2)
    }
    if (index % 2 === 0) return { ...plainOrder(runId, index % 4 === 0 ? graph : errands), ...standing }
    const group = Math.floor(index / 8)
    return {
      ...standing,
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

const inPairs = (order: Order): Order => ({ ...order, queue: { key: "pairs", concurrency: 2 } })

/** These go one at a time, so they are short. */
const inSingleFile = ({ priority = 0, runId, scope }: Order): Order => ({
  ...plainOrder(runId, [{ id: "charge", reducer: "charge" }]),
  scope,
  priority,
  queue: { key: "single", concurrency: 1 }
})

/** Each keeps one run open, so a slow queue holds up only its own. All scopes share the queues. */
export const lanes: ReadonlyArray<(order: Order) => Order> = [
  ...replicate(identity<Order>, 4),
  ...replicate(inPairs, 3),
  ...replicate(inSingleFile, 3)
]
