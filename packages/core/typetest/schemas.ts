// Code gives a Standard Schema's input, and reads its output.
import { createColony } from "@effect-swarm/colony/promise"
import { Agent, MemoryStore, type Model, Reducer, Swarm, Tool } from "@effect-swarm/core"
import { createSwarm } from "@effect-swarm/core/promise"
import { Team } from "@effect-swarm/rounds"
import { toStandardJsonSchema } from "@valibot/to-json-schema"
import { type } from "arktype"
import * as v from "valibot"
import { z } from "zod"
import { expectType } from "./expect.js"

declare const model: Model.Model

const zod = z.object({ n: z.string().transform(Number), tag: z.string().default("") })
const valibot = toStandardJsonSchema(
  v.object({ n: v.pipe(v.string(), v.transform(Number)), tag: v.optional(v.string(), "") })
)
const ark = type({ n: "string.numeric.parse", tag: "string = ''" })

type Read = { n: number; tag: string }

const team = Team.make({ id: "team", goal: "", members: [{ agent: "scout", count: 2 }] })
const open = Team.make({ id: "open" })

const swarm = createSwarm({
  name: "schemas",
  store: MemoryStore.layer,
  model,
  context: ark,
  agents: {
    scout: Agent.make({
      input: zod,
      output: valibot,
      tools: {
        t: Tool.make({
          description: "",
          parameters: ark,
          result: zod,
          execute: ({ n }) => ({ n: `${expectType<number>()(n)}` })
        })
      },
      verify: ({ n }, { context, input }) => ({
        status: expectType<number[]>()([n, context.n, input.n]) ? "accepted" : "inconclusive"
      })
    }),
    writer: {}
  },
  reducers: {
    zod: Reducer.make({
      input: zod,
      output: zod,
      execute: (_, { input }) => ({ n: `${expectType<Read>()(input).n}` })
    }),
    valibot: Reducer.make({
      input: valibot,
      output: valibot,
      execute: (_, { input }) => ({ n: `${expectType<Read>()(input).n}` })
    }),
    ark: Reducer.make({
      input: ark,
      output: ark,
      execute: (_, { input }) => ({ n: `${expectType<Read>()(input).n}` })
    }),
    ask: { execute: async (_, { generate }) => expectType<Read>()(await generate({ prompt: "", output: ark })) },
    ...team.reducers,
    ...open.reducers
  }
})

const tasks = [
  swarm.task({ id: "a", reducer: "zod", input: { n: "1" } }),
  swarm.task({ id: "b", reducer: "valibot", input: { n: "1" } }),
  swarm.task({ id: "c", reducer: "ark", input: { n: "1" } })
] as const
const later = open.tasksFor({ goal: "", members: [{ agent: "writer", count: 1 }] })
const run = await swarm.run({ scope: "", context: { n: "1" }, tasks: [...tasks, ...team.tasks, ...later] })
const snapshot = await run.result

expectType<Read | undefined>()(Swarm.outputOf(snapshot, tasks[0]))
expectType<Read | undefined>()(Swarm.outputOf(snapshot, tasks[1]))
expectType<Read | undefined>()(Swarm.outputOf(snapshot, tasks[2]))
expectType<Read | undefined>()(snapshot.run.context)
expectType<Read | undefined>()((await team.result(swarm, run)).members[0]?.last?.output)
expectType<Read | string | undefined>()((await open.result(swarm, run)).steps[0]?.output)

const colony = createColony({ name: "hive", root: { output: zod }, store: MemoryStore.layer, model })
expectType<Read | undefined>()((await (await colony.run("", { scope: "" })).result).output)
