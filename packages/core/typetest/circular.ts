// Handlers that refer to their own binding or definition, with no annotation.
import { Colony } from "@effect-swarm/colony"
import {
  Agent,
  MemoryStore,
  type Model,
  Reducer,
  type RunStatus,
  Swarm,
  type SwarmStore,
  Tool,
  Worker
} from "@effect-swarm/core"
import { createSwarm } from "@effect-swarm/core/promise"
import { Rounds, Team } from "@effect-swarm/rounds"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { expectType, needs } from "./expect.js"

export class Logs extends Context.Tag("Logs")<Logs, string>() {}

const download = Reducer.make({ input: Schema.String, execute: async (_, { input }) => ({ title: input }) })
export const title = Reducer.make({ execute: (_, context) => context.outputOf(page).title })
export const length = Reducer.make({
  output: Schema.Number,
  execute: (_, context) => context.outputOf(page).title.length,
  onFailure: (_, { taskId }) => [Etl.task({ key: "again", reducer: "download", input: taskId })]
})
export const crawl = Reducer.make({
  input: Schema.String,
  execute: (_, { input, spawn }) => spawn([{ key: "next", reducer: crawl, input }])
})
export const peek = Tool.make({
  description: "",
  parameters: Schema.Struct({ runId: Schema.String }),
  result: Schema.String,
  needsApproval: (_, run) =>
    Effect.flatMap(Etl, (swarm) => Effect.map(swarm.get(run), ({ tasks }) => tasks.length > 9)),
  execute: ({ runId }) =>
    Effect.gen(function* () {
      const swarm = yield* Etl
      return (yield* swarm.get({ scope: yield* Logs, runId })).run.status
    })
})
export const planner = Agent.make({
  tools: { peek },
  verify: (_, run) => Effect.flatMap(Etl, (swarm) => Effect.as(swarm.get(run), { status: "accepted" })),
  spawn: (text) => [
    Etl.task({ key: "crawl", reducer: "crawl", input: text }),
    { key: "again", agent: planner, prompt: text }
  ]
})

export const Etl = Swarm.define({ name: "etl", agents: { planner }, reducers: { download, title, length, crawl } })
export const page = Etl.task({ id: "page", reducer: "download", input: "" })

expectType<SwarmStore.SwarmStore | Model.Model | Logs>()(needs(Etl.layer))
declare const snapshot: Swarm.SnapshotOf<typeof Etl>
expectType<string | undefined>()(Swarm.outputOf(snapshot, "title", ""))

export const Inline = Swarm.define({
  name: "inline",
  agents: {
    a: {
      tools: { list: { description: "", execute: () => Effect.flatMap(Inline, (swarm) => swarm.list()) } },
      spawn: (text) => [Inline.task({ key: text, reducer: "word" })]
    }
  },
  reducers: {
    status: {
      execute: (_, run) => Effect.flatMap(Inline, (swarm) => Effect.map(swarm.get(run), ({ run }) => run.status))
    },
    made: Reducer.make({ output: Schema.Number, execute: (_, context) => context.outputOf(word).length }),
    plain: { output: Schema.Number, execute: (_, context) => context.outputOf(word).length },
    word: { execute: () => "word" }
  }
})
export const word = Inline.task({ id: "word", reducer: "word" })

expectType<SwarmStore.SwarmStore | Model.Model>()(needs(Inline.layer))
declare const inline: Swarm.SnapshotOf<typeof Inline>
expectType<RunStatus | undefined>()(Swarm.outputOf(inline, "status", ""))

export const swarm = createSwarm({
  name: "promised",
  store: MemoryStore.layer,
  reducers: {
    status: { execute: async (_, run) => (await swarm.get(run)).run.status },
    child: {
      execute: async () => {
        const leaf = swarm.task({ id: "leaf", reducer: "leaf" })
        return Swarm.outputOf(await (await swarm.run({ scope: "", tasks: [leaf] })).result, leaf)
      }
    },
    leaf: { execute: () => 1 }
  }
})
expectType<number | null | undefined>()(Swarm.outputOf(await swarm.get({ scope: "", runId: "" }), "child", ""))

const count = Tool.make({
  description: "",
  execute: (_, run) => Effect.flatMap(Hive, (colony) => Effect.map(colony.swarm.get(run), ({ tasks }) => tasks.length))
})
export const Hive = Colony.define({ name: "hive", tools: { count } })

expectType<SwarmStore.SwarmStore | Model.Model>()(needs(Hive.layer))
expectType<SwarmStore.SwarmStore | Model.Model>()(needs(Worker.layer(Hive.definition)))

export const failures = Reducer.make({
  execute: async (_, run) => (await watched.get(run)).tasks.filter(({ status }) => status === "failed").length
})
export const search = Rounds.make({
  id: "search",
  maxRounds: 2,
  initial: { scouts: { agent: "scout", count: 2, prompt: "" } },
  consolidate: async ({ context }) => ({ stop: true, summary: (await watched.get(context)).tasks.length })
})
export const watched = createSwarm({
  name: "watched",
  store: MemoryStore.layer,
  model: null as never,
  agents: { scout: {} },
  reducers: { failures, ...search.reducers },
  onToken: (token) => watched.cancel(token)
})
expectType<number | undefined>()(Swarm.outputOf(await watched.get({ scope: "", runId: "" }), "failures", ""))

export const team = Team.make({
  id: "team",
  until: ({ posts }) => Effect.map(Effect.all([Teamed, Logs]), () => posts.length > 1)
})
export const Teamed = Swarm.define({ name: "teamed", reducers: team.reducers })
expectType<SwarmStore.SwarmStore | Logs>()(needs(Teamed.layer))

// These need a return type, as docs/types.md says.
export const traced = Reducer.make({
  execute: Effect.fn(function* (_, run): Effect.fn.Return<number, unknown, Swarm.Service<"typed">> {
    return (yield* (yield* Typed).get(run)).tasks.length
  })
})
export const Typed = Swarm.define({ name: "typed", reducers: { traced } })
export const pair = createSwarm({
  name: "pair",
  store: MemoryStore.layer,
  reducers: {
    first: { execute: async (_, run) => (await pair.get(run)).tasks.length },
    second: {
      execute: async (_, run): Promise<number> => {
        const { tasks } = await pair.get(run)
        return tasks.length
      }
    }
  }
})
