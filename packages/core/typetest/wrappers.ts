// Handlers and definitions that are made by other functions.
import { Agent, MemoryStore, type Model, Reducer, Swarm, type SwarmStore, Tool } from "@effect-swarm/core"
import { createSwarm } from "@effect-swarm/core/promise"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { z } from "zod"
import { expectType, needs } from "./expect.js"

export class Logs extends Context.Tag("Logs")<Logs, string>() {}

declare const retry: <Args extends Array<unknown>, A>(f: (...args: Args) => Promise<A>) => (...args: Args) => Promise<A>

const search = Tool.make({
  description: "",
  parameters: z.object({ query: z.string() }),
  execute: Effect.fn("search")(function* ({ query }) {
    return (yield* Logs) + expectType<string>()(query)
  })
})

export const Traced = Swarm.define({
  name: "traced",
  context: z.object({ user: z.string() }),
  agents: {
    made: Agent.make({
      tools: { search },
      verify: Effect.fn(function* (text, { context }) {
        yield* Effect.log(expectType<string>()(text), expectType<string>()(context.user))
        return { status: "accepted" as const }
      })
    })
  },
  reducers: {
    made: Reducer.make({ input: Schema.Number, execute: retry(async (_, { input }) => expectType<number>()(input)) }),
    plain: {
      input: z.number(),
      execute: Effect.fnUntraced(function* (_, { context, input }) {
        return (yield* Logs) + expectType<string>()(context.user) + expectType<number>()(input)
      })
    }
  }
})
expectType<SwarmStore.SwarmStore | Model.Model | Logs>()(needs(Traced.layer))

const defineWith = <R extends Record<string, Reducer.Any>>(reducers: R) => Swarm.define({ name: "generic", reducers })
const openWith = <R extends Record<string, Reducer.Any>>(reducers: R) =>
  createSwarm({ name: "generic", store: MemoryStore.layer, reducers })
const defineFor = <A extends Agent.Any, C, I>(agent: A, context: Schema.Schema<C, I>) =>
  Swarm.define({ name: "generic", context, agents: { agent }, reducers: { one: { execute: () => 1 } } })
const agentWith = <T extends Record<string, Tool.Any>>(tools: T) => Agent.make({ tools })
const reducerOf = <I, O>(input: z.ZodType<I>, f: (input: I) => O) =>
  Reducer.make({ input, execute: (_, context) => f(context.input) })

const length = reducerOf(z.string(), (text) => text.length)
declare const snapshot: Swarm.SnapshotOf<ReturnType<typeof defineWith<{ length: typeof length }>>>
expectType<number | undefined>()(Swarm.outputOf(snapshot, "length", ""))
void [defineWith({ length }), openWith({ length }), defineFor(agentWith({ search }), Schema.String)]
