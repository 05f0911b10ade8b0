import assert from "node:assert/strict"
import { randomUUID } from "node:crypto"
import { Annotation, END, Send, START, StateGraph } from "@langchain/langgraph"
import { times } from "../../harness.ts"
import { concurrency, type OpenEngine } from "../../speed.ts"
import { checkpointerOn } from "./checkpointer.ts"

const Last = Annotation.Root({ last: Annotation<unknown>({ reducer: (_, next) => next }) })

const Chain = Annotation.Root({ ...Last.spec, done: Annotation<number | undefined>() })

const Fan = Annotation.Root({
  ...Last.spec,
  outputs: Annotation<Array<unknown>>({ reducer: (all, more) => all.concat(more), default: () => [] })
})

export const open: OpenEngine = async (work, store, address) => {
  const { checkpointer, close } = await checkpointerOn(store, address)

  const options = () => ({
    configurable: { thread_id: randomUUID() },
    durability: "sync" as const,
    maxConcurrency: concurrency,
    recursionLimit: 10_000
  })

  /** One node that loops is faster than a node for each task. */
  const loop = (sleeps: ReadonlyArray<number>) =>
    new StateGraph(Chain)
      .addNode("step", async ({ done = 0 }) => ({ last: await work(sleeps[done]), done: done + 1 }))
      .addEdge(START, "step")
      .addConditionalEdges("step", ({ done }) => (done === sleeps.length ? END : "step"))

  return {
    fanWidth: 1000,
    fan: (width) => {
      const graph = new StateGraph(Fan)
        .addNode("first", async () => ({ last: await work() }))
        .addNode("middle", async () => ({ outputs: [await work()] }))
        .addNode("join", async ({ outputs }) => {
          assert.equal(outputs.length, width)
          return { last: await work() }
        })
        .addEdge(START, "first")
        .addConditionalEdges("first", () => times(width, () => new Send("middle", {})))
        .addEdge("middle", "join")
        .compile({ checkpointer })
      return async () => (await graph.invoke({}, options())).last
    },
    chain: (length) => {
      const graph = loop(times(length, () => 0)).compile({ checkpointer })
      return async () => (await graph.invoke({}, options())).last
    },
    // In one graph, each step would wait for the slowest chain. Subgraphs take their steps independently.
    sleepers: (chains) => {
      const builder = new StateGraph<typeof Last, typeof Last.State, typeof Last.Update, string>(Last)
      chains.forEach((sleeps, n) => builder.addNode(`chain${n}`, loop(sleeps).compile()).addEdge(START, `chain${n}`))
      const graph = builder.compile({ checkpointer })
      return async () => (await graph.invoke({}, options())).last
    },
    close
  }
}
