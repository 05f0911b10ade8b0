import assert from "node:assert/strict"
import { type Figures, inLanes, sized } from "../harness.ts"
import { output } from "../speed.ts"
import { freshStore, type StoreName } from "../stores.ts"
import { swarmOn, task } from "../swarm.ts"

/** The live heap of one process after 5,000 settled runs, over that after 500. */
export default async (store: StoreName, address: string): Promise<Figures> => {
  const { finish, swarm } = await swarmOn((await freshStore(store, address)).layer, async () => output)
  const heapAfter = async (runs: number) => {
    await inLanes(runs, 50, async () => assert.deepEqual(await finish([task("t")]), output))
    assert(gc)
    gc()
    return process.memoryUsage().heapUsed
  }
  const [few, all] = [await heapAfter(sized(500)), await heapAfter(sized(4500))]
  await swarm.close()
  return { heap: all / few }
}
