// An application, which both releases run. So it imports only packages, and uses only what both of them have.
import { createColony } from "@effect-swarm/colony/promise"
import { type Model, SwarmStore } from "@effect-swarm/core"
import { createSwarm } from "@effect-swarm/core/promise"
import { Rounds, Team } from "@effect-swarm/rounds"
import { PgStore } from "@effect-swarm/store-pg"
import { RedisStore } from "@effect-swarm/store-redis"
import { SqliteStore } from "@effect-swarm/store-sqlite"
import { ScriptedModel } from "@effect-swarm/testing"
import { Context, Effect, Layer, ManagedRuntime } from "effect"
import { randomUUID } from "node:crypto"
import { appendFileSync } from "node:fs"

/** How many effects each pattern has: in all, and before the first of them returns. A task has at most one. */
export const patterns = {
  graph: { effects: 2, atOnce: 1 },
  rounds: { effects: 3, atOnce: 2 },
  team: { effects: 4, atOnce: 2 },
  colony: { effects: 2, atOnce: 2 }
}

/** In a scope that starts with `gated`, each effect needs an approval. In `held`, it returns only after `letGo`. */
export interface Key {
  readonly scope: string
  readonly runId: keyof typeof patterns
}

export interface Settings {
  readonly by: "old" | "today"
  readonly store: "SQLite" | "Postgres" | "Redis"
  readonly address: string
  /** A file that gets a `Deed` on each line. */
  readonly log: string
}

type Act =
  | { readonly kind: "effect"; readonly taskId: string }
  | { readonly kind: "commit"; readonly after: number; readonly events: number }
  | { readonly kind: "claim"; readonly signature: string }

export type Deed = Act & { readonly by: Settings["by"]; readonly scope: string; readonly runId: string }

const act = { name: "act", arguments: {} }

const scout = { name: "spawn", arguments: { name: "scout", role: "scout", prompt: "Act." } }

const reply = ({ instructions, messages, tools }: Model.Request) => {
  if (!tools.some(({ name }) => name === "complete"))
    return messages.at(-1)?.role === "tool" ? "Done." : { toolCalls: [act] }
  if (messages.some(({ role }) => role === "tool"))
    return { toolCalls: [{ name: "complete", arguments: { summary: "Done." } }] }
  return { toolCalls: instructions?.includes('Your name is "root"') ? [scout, act] : [act] }
}

const group = (count: number) => ({ agent: "actor", count, prompt: "Act." })

const rounds = Rounds.make({
  id: "rounds",
  maxRounds: 2,
  initial: { wide: group(2) },
  consolidate: ({ round }) => (round === 2 ? { stop: true, summary: "Done." } : { groups: { deep: group(1) } })
})

const team = Team.make({ id: "team", members: [{ agent: "actor", count: 2 }], goal: "Act.", claims: ["a"], rounds: 2 })

const graph = [
  { id: "first", agent: "actor", prompt: "Act." },
  { id: "second", agent: "actor", prompt: "Act.", dependsOn: ["first"] }
] as const

const tasks = { graph, rounds: rounds.tasks, team: team.tasks }

const layers = {
  SQLite: (path: string) => SqliteStore.layer({ path }),
  Postgres: (url: string) => PgStore.layer({ url }),
  Redis: (url: string) => RedisStore.layer({ url })
}

export const open = async ({ address, by, log, store: name }: Settings) => {
  const record = ({ runId, scope }: Pick<Deed, "scope" | "runId">, done: Act) =>
    appendFileSync(log, `${JSON.stringify({ by, scope, runId, ...done })}\n`)

  const runtime = ManagedRuntime.make(Layer.orDie(layers[name](address)))
  const { context } = await runtime.runtime()
  const inner = Context.get(context, SwarmStore.SwarmStore)
  const recorded: SwarmStore.SwarmStore = {
    ...inner,
    commit: (run, commit) =>
      Effect.tap(inner.commit(run, commit), () =>
        record(run, { kind: "commit", after: commit.after, events: commit.events.length })
      ),
    claim: (...given) =>
      Effect.tap(inner.claim(...given), (heads) =>
        heads.forEach((head) => record(head, { kind: "claim", signature: head.signature }))
      )
  }

  const hold = Effect.unsafeMakeLatch()
  const execute = async (_: unknown, call: { scope: string; runId: string; taskId: string }) => {
    record(call, { kind: "effect", taskId: call.taskId })
    if (by === "old" && call.scope === "held") await Effect.runPromise(hold.await)
    return "Acted."
  }
  const tools = { act: { description: "Acts.", execute } }
  const options = {
    store: Layer.succeedContext(Context.add(context, SwarmStore.SwarmStore, recorded)),
    model: ScriptedModel.layer(reply, { price: { input: 1, output: 2 } }),
    admission: [{ key: "upgrade", limit: { usd: 100 } }],
    pollInterval: 50
  }
  const reducers = { ...rounds.reducers, ...team.reducers }
  const swarm = createSwarm({ ...options, name: "upgrade", dynamic: {}, agents: { actor: { tools } }, reducers })
  const colony = createColony({ ...options, name: "colony", tools })
  const ownerOf = ({ runId }: Key) => (runId === "colony" ? colony.swarm : swarm)

  /** Gives a result to every call that was cut off, or else approves one call. */
  const answer = async (key: Key, request: { wait?: number } = {}) => {
    const entries = (await ownerOf(key).get(key)).tasks
    const results = entries.flatMap(({ task, uncertainCalls }) =>
      uncertainCalls ? [[task.id, uncertainCalls.map(({ toolCallId }) => ({ toolCallId, output: "Acted." }))]] : []
    )
    const approvals = entries.flatMap(({ pendingApprovals = [], task }) =>
      pendingApprovals.map(({ approvalId }) => ({ [task.id]: [{ approvalId, approved: true }] }))
    )
    const answers = results.length > 0 ? { toolResults: Object.fromEntries(results) } : { approvals: approvals[0] }
    await ownerOf(key).answer(key, answers, request)
  }

  const commands = {
    enqueue: async (key: Key) => {
      const run = { ...key, ...(key.scope.startsWith("gated") && { policy: { needsApproval: ["act"] } }) }
      await (key.runId === "colony" ? colony.enqueue("Act.", run) : swarm.enqueue({ ...run, tasks: tasks[key.runId] }))
    },
    work: async (capacity: number) => {
      await Promise.all([swarm.startWorker({ capacity }), colony.startWorker({ capacity })])
    },
    head: (key: Key) => Effect.runPromise(inner.head(key)),
    answer: (key: Key) => answer(key),
    /** Answers while a stand-in holds the lease, so that the request waits in the inbox for a worker. */
    leaveAnswer: async (key: Key) => {
      const token = randomUUID()
      const run = await Effect.runPromise(inner.acquire(await commands.head(key), { token, ttl: 60_000 }))
      await answer(key, { wait: 0 })
      await Effect.runPromise(inner.release(run, token))
    },
    letGo: () => Effect.runPromise(hold.open)
  }

  const close = () => Promise.all([swarm.close(), colony.close()]).then(() => runtime.dispose())
  return { ...commands, commands, ownerOf, store: inner, close }
}

export type Application = Awaited<ReturnType<typeof open>>

// As a child process, it takes commands from its parent.
if (process.send && process.argv[1] === import.meta.filename) {
  const opened = open(JSON.parse(process.argv[2] ?? ""))
  process.on("disconnect", () => process.exit(1))
  process.on("message", async ([id, command, argument]: [string, keyof Application["commands"], never]) => {
    try {
      process.send?.({ id, value: await (await opened).commands[command](argument) })
    } catch (error) {
      process.send?.({ id, error: { name: Object(error).name, message: String(error) } })
    }
  })
}
