// The ways that go through steps, waits and children.
import type { Reducer } from "@effect-swarm/core"
import { createSwarm } from "@effect-swarm/core/promise"
import * as Effect from "effect/Effect"
import { finish, same, type Store, type Way } from "./ways.ts"

/** One by one, each would wait for a commit of its own. */
const atOnce = 500

/** Calls `make` with each index below `count`, which may be infinite, a batch at a time. */
const inBatches = async <A>(count: number, make: (index: number) => PromiseLike<A>) => {
  const made: Array<A> = []
  while (made.length < count) {
    const length = Math.min(atOnce, count - made.length)
    made.push(...(await Promise.all(Array.from({ length }, (_, index) => make(made.length + index)))))
  }
  return made
}

const indexes = (length: number) => Array.from({ length }, (_, index) => index)

/** Every tenth is a sleep. */
export const steps: Way<number> = async (count, store) => {
  const execute = ({ sleep, step }: Reducer.Context) =>
    inBatches(count, (index) =>
      index % 10 === 0 ? sleep(`${index}`, 0).then(() => index) : step(`${index}`, () => index, { idempotent: true })
    )
  same((await finish({ execute }, store)).tasks[0]?.result?.output, indexes(count))
}

/** The handler takes none until all were sent. */
export const unreceived: Way<number> = async (count, store) => {
  const allSent = Effect.unsafeMakeLatch()
  const execute = async ({ receive }: Reducer.Context) => {
    await Effect.runPromise(allSent.await)
    const values = await inBatches(count, (index) => receive(`${index}`, { topic: "value" }))
    return values.map(Number).toSorted((a, b) => a - b)
  }
  const { tasks } = await finish(
    {
      execute,
      meanwhile: (swarm, key) =>
        inBatches(count, (index) => swarm.send(key, "value", index)).then(() => allSent.unsafeOpen())
    },
    store
  )
  same(tasks[0]?.result?.output, indexes(count))
}

type RunChild = (context: Reducer.Context, inputs: ReadonlyArray<unknown>) => Promise<Array<unknown>>

/** Runs a child with a task for each input, and gives their outputs. Its tasks may do the same. */
const outputsOfChild = async (
  inputs: ReadonlyArray<unknown>,
  store: Store,
  execute: (context: Reducer.Context, runChild: RunChild) => unknown
) => {
  const runChild: RunChild = async (context, given) => {
    const tasks = given.map((input, index) => ({ id: `${index}`, reducer: "child", input }))
    return (await context.runChild("child", child, { tasks })).tasks.map(({ error, result }) => {
      if (!result) throw new Error(error?.message)
      return result.output
    })
  }
  const child = createSwarm<any, any>({
    name: "child",
    store,
    reducers: { child: { execute: (_: unknown, context: Reducer.Context) => execute(context, runChild) } }
  })
  const { tasks } = await finish({ execute: (context) => runChild(context, inputs) }, store).finally(child.close)
  return tasks[0]?.result?.output
}

export const descendants: Way<number> = async (depth, store) => {
  const descend = async (context: Reducer.Context, runChild: RunChild) => {
    const own = Number(context.input)
    return own < depth ? (await runChild(context, [own + 1]))[0] : own
  }
  same(await outputsOfChild([1], store, descend), [depth])
}

export const childOutputs: Way<ReadonlyArray<string>> = async (texts, store) =>
  same(await outputsOfChild(indexes(texts.length), store, ({ input }) => texts[Number(input)]), texts)
