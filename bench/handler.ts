import assert from "node:assert/strict"
import type { Reducer, RunSummary } from "@effect-swarm/core"
import { createSwarm } from "@effect-swarm/core/promise"
import { counted } from "./counted.ts"
import { timed, until } from "./harness.ts"
import { output } from "./speed.ts"
import type { Fresh } from "./stores.ts"

/** A run of one task, for a definition whose reducer is named `handler`. */
export const oneTask = { scope: "bench", tasks: [{ id: "t", reducer: "handler" }] } as const

/** Times a handler that takes this many steps, with `between` after each, and counts what it writes. */
export const stepping = async (
  fresh: Fresh,
  steps: number,
  between?: (context: Reducer.Context, index: number) => PromiseLike<void>
) => {
  let executed = 0
  const work = async () => (executed++, output)
  const execute = async (_: unknown, context: Reducer.Context) => {
    let last: unknown
    for (let index = 0; index < steps; index++) {
      last = await context.step(`step ${index}`, work)
      await between?.(context, index)
    }
    return last
  }
  const { counts, store } = counted(fresh)
  const swarm = createSwarm({ name: "bench", store, reducers: { handler: { execute } } })
  await swarm.list()
  const millis = await timed(async () => {
    const { tasks } = await (await swarm.run(oneTask)).result
    assert.deepEqual([tasks[0]?.result?.output, executed], [output, steps])
  })
  await swarm.close()
  return { ...counts, millis }
}

/** Waits until the task of each run has this status, and no run has a driver. */
export const allParked = (
  list: () => Promise<{ readonly items: ReadonlyArray<RunSummary> }>,
  status: "waiting" | "suspended"
): Promise<void> =>
  until(
    async () => (await list()).items.every(({ counts, driven }) => !driven && counts[status] > 0),
    "A handler did not park."
  )
