import { Agent, MemoryStore, type Model, Reducer, Runs, Swarm, type SwarmStore, Tool, Worker } from "@effect-swarm/core"
import { createSwarm } from "@effect-swarm/core/promise"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"

import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import { expectType, needs } from "./expect.js"

declare const model: Model.Model

class Logs extends Context.Tag("Logs")<Logs, { readonly search: (query: string) => string }>() {}
class Mail extends Context.Tag("Mail")<Mail, { readonly send: () => void }>() {}
class Rules extends Context.Tag("Rules")<Rules, { readonly ok: boolean }>() {}

const Finding = Schema.Struct({ cause: Schema.String, at: Schema.Date })

const searchLogs = Tool.make({
  description: "Searches the logs.",
  parameters: Schema.Struct({ query: Schema.String }),
  execute: ({ query }) => Effect.map(Logs, (logs) => logs.search(query))
})

const analyst = Agent.make({
  instructions: "Find the cause.",
  tools: { searchLogs },
  output: Finding,
  verify: (finding) =>
    Effect.map(Rules, ({ ok }) => (ok && finding.cause ? { status: "accepted" } : { status: "inconclusive" })),
  spawn: (finding) => Effect.as(Mail, [{ key: finding.cause, reducer: "rank" }])
})

const rank = Reducer.make({
  input: Schema.Struct({ top: Schema.Number }),
  execute: (_, context) => context.resultsOf(analyst).map(({ output }) => output.at.getTime() + context.input.top)
})

const Triage = Swarm.define({
  name: "triage",
  agents: { analyst },
  reducers: { rank, ping: { execute: async () => "pong" } }
})

expectType<SwarmStore.SwarmStore | Model.Model | Logs | Mail | Rules>()(needs(Triage.layer))

const Plain = Swarm.define({ name: "plain", reducers: { one: { execute: (_, context) => context.attempt } } })
expectType<SwarmStore.SwarmStore>()(needs(Plain.layer))

const Inline = Swarm.define({
  name: "inline",
  agents: { a: Agent.make({ tools: { t: Tool.make({ description: "", execute: () => Mail }) } }) },
  reducers: { r: Reducer.make({ execute: () => Effect.as(Logs, 1) }) }
})
expectType<SwarmStore.SwarmStore | Model.Model | Mail | Logs>()(needs(Inline.layer))

const OwnModel = Swarm.define({ name: "own", agents: { a: Agent.make({ model }), b: { model } } })
expectType<SwarmStore.SwarmStore>()(needs(OwnModel.layer))

const PlainAgent = Swarm.define({
  name: "plainAgent",
  agents: { a: { instructions: "", tools: { mail: { description: "", execute: () => Mail } } } }
})
expectType<SwarmStore.SwarmStore | Model.Model | Mail>()(needs(PlainAgent.layer))
expectType<SwarmStore.SwarmStore | Model.Model | Mail>()(needs(Worker.layer([Plain, PlainAgent])))

export const program = Effect.gen(function* () {
  const swarm = yield* Triage
  const scope = "acme"
  // @ts-expect-error a misspelt binding
  yield* swarm.run({ scope, tasks: [{ id: "a", agent: "analist", prompt: "" }] })
  // @ts-expect-error a wrong input
  yield* swarm.run({ scope, tasks: [{ id: "a", reducer: "rank", input: { top: "3" } }] })
  // @ts-expect-error a missing input
  yield* swarm.run({ scope, tasks: [{ id: "a", reducer: "rank" }] })
  // @ts-expect-error a missing prompt
  yield* swarm.run({ scope, tasks: [{ id: "a", agent: "analyst" }] })
  const run = yield* swarm.run({
    scope,
    tasks: [
      { id: "db", agent: "analyst", prompt: "Look." },
      { id: "top", reducer: "rank", input: { top: 3 }, after: ["db"] }
    ]
  })
  const snapshot = yield* run.result
  expectType<typeof Finding.Type | undefined>()(Swarm.outputOf(snapshot, "analyst", "db"))
  expectType<Array<number> | undefined>()(Swarm.outputOf(snapshot, "rank", "top"))
  expectType<string | undefined>()(Swarm.resultsOf(snapshot, "ping")[0]?.output)
  expectType<string | undefined>()(snapshot.tasks[0]?.task.id)
  // @ts-expect-error a misspelt binding
  Swarm.resultsOf(snapshot, "pong")
})

const whoAmI = Tool.make({
  description: "",
  execute: (_, { context }: Tool.Context<{ readonly user: string }>) => context.user
})
const withUser = { a: Agent.make({ tools: { whoAmI } }) }
const WithContext = Swarm.define({ name: "context", context: Schema.Struct({ user: Schema.String }), agents: withUser })
// @ts-expect-error the tool needs a context that the definition lacks
Swarm.define({ name: "context", agents: withUser })
// @ts-expect-error the run needs its context
export const withoutContext = Effect.flatMap(WithContext, (swarm) => swarm.run({ scope: "", tasks: [] }))

export const user = Effect.flatMap(WithContext, (swarm) =>
  Effect.map(swarm.get({ scope: "", runId: "" }), ({ run }) => expectType<string | undefined>()(run.context?.user))
)

export const promised = async () => {
  // @ts-expect-error agents need a model
  createSwarm({ name: "p", agents: { a: { instructions: "" } }, store: MemoryStore.layer })
  const ask = Reducer.make({ execute: async (_, context) => await context.generate({ prompt: "", output: Finding }) })
  const swarm = createSwarm({ name: "p", reducers: { ping: { execute: () => 1 }, ask }, store: MemoryStore.layer })
  const snapshot = await (await swarm.run({ scope: "", tasks: [{ id: "a", reducer: "ping" }] })).result
  expectType<number | undefined>()(Swarm.outputOf(snapshot, "ping", "a"))
  expectType<typeof Finding.Type | undefined>()(Swarm.outputOf(snapshot, "ask", "a"))
}

export const tenants = async (tenant: string | undefined) => {
  const swarm = createSwarm({ name: "p", store: MemoryStore.layer })
  await Promise.all([swarm.list(), swarm.list({ limit: 1 }), swarm.pendingApprovals({ scope: tenant ?? "" })])
  // @ts-expect-error a scope that may be missing would mean every scope
  await swarm.list({ scope: tenant })
  // @ts-expect-error the same
  await swarm.prune({ scope: tenant, before: 0 })
}

export const asValues = Effect.gen(function* () {
  const looks = ["db", "deploys"].map((id) => Triage.task({ id, agent: "analyst", prompt: "Look." }))
  const top = Triage.task({ id: "top", reducer: "rank", input: { top: 3 }, after: looks })
  const run = yield* (yield* Triage).run({
    scope: "",
    tasks: [...looks, top, { id: "p", reducer: "ping", dependsOn: [top, "db"] }]
  })
  const snapshot = yield* run.result
  expectType<Array<number> | undefined>()(Swarm.outputOf(snapshot, top))
  expectType<Array<typeof Finding.Type | undefined>>()(looks.map((look) => Swarm.outputOf(snapshot, look)))
  // Without the definition, nothing has decoded it.
  expectType<unknown>()(Swarm.outputOf(yield* (yield* Runs.Runs).get(run), top))
})

const User = Schema.Struct({ user: Schema.String })
const Mode = Schema.Struct({ mode: Schema.Literal("fast", "slow") })
const work = Reducer.make({ input: Mode, output: Schema.Literal("done"), execute: () => "done" })
declare const fromData: Array<{ key: string; reducer: string; input: unknown }>

export const InPlace = Swarm.define({
  name: "inPlace",
  context: User,
  agents: {
    plain: {
      output: Finding,
      tools: { who: { description: "", execute: (_, { context }) => expectType<string>()(context.user) } },
      verify: ({ at }, { context }) => ({
        status: expectType<Date>()(at) && expectType<string>()(context.user) ? "accepted" : "inconclusive"
      })
    },
    made: Agent.make({
      tools: { who: Tool.make({ description: "", execute: (_, { context }) => expectType<string>()(context.user) }) },
      spawn: (text, { context }) => [
        {
          key: expectType<string>()(text) + expectType<string>()(context.user),
          reducer: "work",
          input: { mode: "fast" }
        }
      ],
      window: (messages, { context }) => (expectType<string>()(context.user) ? messages : []),
      onFailure: async (_, { context }) => [
        { key: expectType<string>()(context.user), reducer: work, input: { mode: "slow" } }
      ]
    })
  },
  reducers: {
    work,
    plainReducer: {
      input: Schema.Date,
      execute: (_, { context, input, spawn }) => {
        spawn(["a", "b"].map((key) => ({ key, reducer: work, input: { mode: "fast" } })))
        spawn(["a", "b"].map((key) => ({ key, reducer: "work", input: { mode: "fast" } })))
        spawn(fromData)
        const first = { key: "first", agent: "plain", prompt: "" }
        spawn([first, { key: "second", agent: "made", prompt: "", dependsOn: [first] }])
        return expectType<Date>()(input) && expectType<string>()(context.user)
      }
    },
    madeReducer: Reducer.make({ execute: (_, { context }) => expectType<string>()(context.user) })
  }
})

const modes = Swarm.define({
  name: "",
  reducers: { all: Reducer.make({ input: Schema.Array(Mode), execute: () => 1 }) }
})
modes.task({ id: "", reducer: "all", input: [1, 2].map(() => ({ mode: "fast" })) })

// A hook that is written apart from any definition cannot know its context.
export const apart = Agent.make({ spawn: (_, { context }) => [{ key: context.anything, reducer: "anyName" }] })

// An annotation stands in for an input Schema.
const counted = Reducer.make({ execute: (_, { input }: Reducer.Context<number>) => input })
// @ts-expect-error a wrong input
Swarm.define({ name: "", reducers: { counted } }).task({ id: "", reducer: "counted", input: "1" })

// A function of the user's may be generic over Schemas.
export const echoing = <A, I>(schema: Schema.Schema<A, I>) =>
  Reducer.make({ input: schema, output: schema, execute: (_, { input }) => input })

class Late extends Schema.TaggedError<Late>()("Late", {}) {}
const checked = Agent.make({ input: Mode, verify: () => new Late() })

export const catching = Reducer.make({
  execute: (_, { generate, readChannel, runAgent }) =>
    Effect.all([
      Effect.catchTags(generate({ prompt: "" }), {
        ModelRefusal: () => Effect.succeed(""),
        BudgetExceeded: ({ budget }) => Effect.succeed(budget)
      }),
      Effect.catchTag(
        runAgent(checked, { prompt: "", input: { mode: "fast" } }),
        "Late",
        "OutputUnverified",
        () => Effect.void
      ),
      Effect.catchTag(readChannel("main"), "InvalidInput", () => Effect.void) satisfies Effect.Effect<unknown>
    ])
})

export const withServices = () => {
  const reducers = { search: Reducer.make({ execute: () => Effect.as(Logs, 1) }) }
  const store = Layer.merge(MemoryStore.layer, Layer.succeed(Logs, { search: String }))
  void createSwarm({ name: "p", reducers, store }).close()
  // @ts-expect-error nothing provides the service
  void createSwarm({ name: "p", reducers, store: MemoryStore.layer }).close()
}

export const copies = Swarm.define({
  name: "copies",
  agents: { a: { ...analyst, version: "2", tools: { search: { ...searchLogs, needsApproval: true } } } },
  reducers: { fast: { output: Mode, execute: () => ({ mode: "fast" }) } }
})

// One annotation serves a tool's other handler too.
export const annotated = Tool.make({
  description: "",
  execute: (_, { toolsContext }: Tool.Context<typeof User.Type, { key: string }>) => toolsContext.key,
  needsApproval: (_, { context }) => expectType<string>()(context.user) === ""
})

declare const found: Readonly<Record<string, Tool.Any>>
declare const isAdmin: boolean

export const Bare = Swarm.define({
  name: "plain",
  agents: {
    splitter: {
      spawn: (text) =>
        expectType<string>()(text)
          .split(",")
          .map((key) => ({ key, reducer: "find" }))
    },
    looker: {
      tools: {
        searchLogs,
        look: { description: "", parameters: Mode, execute: ({ mode }) => expectType<"fast" | "slow">()(mode) }
      }
    },
    open: { tools: { ...found, ping: { description: "", execute: (_, { taskId }) => taskId } } },
    either: { tools: isAdmin ? { searchLogs } : {}, spawn: isAdmin ? () => [] : undefined }
  },
  reducers: { find: { execute: () => [1].find((n) => n > 1) } }
})
export const looker = Agent.make({
  tools: { look: { description: "", parameters: Mode, execute: ({ mode }) => expectType<"fast" | "slow">()(mode) } }
})
export const either = Agent.make({ tools: isAdmin ? { searchLogs } : undefined, spawn: isAdmin ? () => [] : undefined })

// An output of undefined is stored as null.
declare const finder: Reducer.Context
expectType<number | null>()(finder.outputOf(Bare.task({ id: "find", reducer: "find" })))
