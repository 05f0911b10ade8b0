import assert from "node:assert/strict"
import { randomUUID } from "node:crypto"
import { SwarmStore } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as ManagedRuntime from "effect/ManagedRuntime"
import { type Figures, inLanes, median, sized, timed } from "../harness.ts"
import { output } from "../speed.ts"
import { freshStore, type StoreName } from "../stores.ts"
import { swarmOn, task } from "../swarm.ts"

/** The first half only warms the code up. */
const typical = async (sample: () => Promise<number>) => median((await inLanes(200, 1, sample)).slice(100))

/** Times a claim and a list among 1,000 finished runs, and then among 100,000, which are copies of a real one. */
export default async (storeName: StoreName, address: string): Promise<Figures> => {
  const runtime = ManagedRuntime.make((await freshStore(storeName, address)).layer)
  const store = await runtime.runPromise(SwarmStore.SwarmStore)
  const { finish, swarm } = await swarmOn(Layer.succeed(SwarmStore.SwarmStore, store), async () => output)
  await finish([task("t")])
  const [head] = await Effect.runPromise(store.list({ limit: 1 }))
  assert(head)
  const events = (await Effect.runPromise(store.events(head, 0, 100))).map((data) => ({ data }))

  let { createdAt } = head
  const copy = () => {
    const origin = { ...head, runId: randomUUID(), uid: randomUUID().replaceAll("-", ""), createdAt: --createdAt }
    return Effect.runPromise(store.create({ origin, head, events, lease: null }))
  }
  const claim = async () => {
    await swarm.enqueue({ scope: "bench", tasks: [task("t")] })
    let results: Array<Promise<unknown>> = []
    const millis = await timed(async () => (results = (await swarm.recover()).map(({ result }) => result)))
    assert.equal((await Promise.all(results)).length, 1)
    return millis
  }
  const page = { scope: "bench", status: "completed", limit: 50 } as const
  const list = () => timed(async () => assert.equal((await swarm.list(page)).items.length, page.limit))
  const timesAfter = async (copies: number) => {
    await inLanes(copies, 16, copy)
    return { claim: await typical(claim), list: await typical(list) }
  }

  const [few, all] = [await timesAfter(sized(1000)), await timesAfter(sized(99_000))]
  await swarm.close()
  await runtime.dispose()
  return { historyClaim: all.claim / few.claim, historyList: all.list / few.list }
}
