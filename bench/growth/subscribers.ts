import assert from "node:assert/strict"
import { setTimeout } from "node:timers/promises"
import * as Effect from "effect/Effect"
import { callsCounted } from "../counted.ts"
import { type Figures, sized, times } from "../harness.ts"
import { output } from "../speed.ts"
import { freshStore, type StoreName } from "../stores.ts"
import { chainOf, swarmOn } from "../swarm.ts"

/** In each task, so that a subscriber can keep up and has to be told of every commit. */
const pause = 10

/** All the store calls of a process that drives a chain of 100 with 1,000 subscribers, over those with one. */
export default async (storeName: StoreName, address: string): Promise<Figures> => {
  const tasks = chainOf("t", sized(100))
  const callsWith = async (subscribers: number) => {
    const { counts, store } = callsCounted(await freshStore(storeName, address))
    const allFollow = Effect.unsafeMakeLatch()
    const { swarm } = await swarmOn(store, () =>
      Effect.runPromise(allFollow.await).then(() => setTimeout(pause, output))
    )
    const run = await swarm.run({ scope: "bench", tasks })
    let following = 0
    const follow = async () => {
      let [last, completed] = [0, 0]
      for await (const { sequence, type } of run.events()) {
        assert.equal(sequence, ++last)
        if (sequence === 1 && ++following === subscribers) allFollow.unsafeOpen()
        if (type === "task.completed") completed++
      }
      assert.equal(completed, tasks.length)
    }
    await Promise.all(times(subscribers, follow))
    await swarm.close()
    return counts.calls
  }
  const [one, all] = [await callsWith(1), await callsWith(sized(1000))]
  return { subscriberCalls: all / one }
}
