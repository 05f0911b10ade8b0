import assert from "node:assert/strict"
import { Model } from "@effect-swarm/core"
import { createSwarm } from "@effect-swarm/core/promise"
import * as Effect from "effect/Effect"
import { counted } from "../counted.ts"
import { type Figures, sized, times } from "../harness.ts"
import { type Script, scripted } from "../scripted.ts"
import { concurrency } from "../speed.ts"
import { freshStore, type StoreName } from "../stores.ts"

/** Each task of one run continues its own agent of another, which answers after that run has begun and stays live. */
const eventsReadBy = async (storeName: StoreName, address: string, count: number) => {
  const { counts, store } = counted(await freshStore(storeName, address))
  const [begun, ended] = [Effect.unsafeMakeLatch(), Effect.unsafeMakeLatch()]
  const echoFirstPrompt: Script = async ({ messages: [first] }) => {
    await Effect.runPromise(begun.await)
    assert(first?.role === "user")
    return Model.textOf(first.content)
  }
  const swarm = createSwarm({
    name: "bench",
    concurrency,
    store,
    model: scripted(echoFirstPrompt),
    reducers: { hold: { execute: () => Effect.runPromise(ended.await) } },
    agents: { a: {} }
  })
  const ids = times(count, (n) => `t${n}`)
  const source = await swarm.run({
    scope: "bench",
    tasks: [{ id: "hold", reducer: "hold" }, ...ids.map((id) => ({ id, agent: "a", prompt: id }) as const)]
  })
  const next = await swarm.run({
    scope: "bench",
    tasks: ids.map(
      (id) => ({ id, agent: "a", prompt: "Go on.", continues: { runId: source.runId, taskId: id } }) as const
    )
  })
  begun.unsafeOpen()
  const { tasks } = await next.result
  const { eventsRead } = counts
  ended.unsafeOpen()
  assert.equal((await source.result).run.status, "completed")
  await swarm.close()
  assert.deepEqual(
    tasks.map(({ result }) => result?.output),
    ids
  )
  return eventsRead
}

export default async (store: StoreName, address: string): Promise<Figures> => {
  const [few, all] = [await eventsReadBy(store, address, sized(50)), await eventsReadBy(store, address, sized(500))]
  // An engine may need no read at all for a run that it drives.
  return { continuesEvents: all, continues: all / Math.max(few, 1) }
}
