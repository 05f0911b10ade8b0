import assert from "node:assert/strict"
import { copierOn } from "../copies.ts"
import { type Figures, inLanes, median, sized, timed } from "../harness.ts"
import { opened } from "../opened.ts"
import { output } from "../speed.ts"
import { freshStore, type StoreName } from "../stores.ts"
import { swarmOn, task } from "../swarm.ts"

/** The first half only warms the code up. */
const typical = async (sample: () => Promise<number>) => median((await inLanes(200, 1, sample)).slice(100))

/** Times a claim and a list among 1,000 finished runs, and then among 100,000, which are copies of a real one. */
export default async (storeName: StoreName, address: string): Promise<Figures> => {
  const { close, layer, store } = await opened(await freshStore(storeName, address))
  const { finish, swarm } = await swarmOn(layer, async () => output)
  await finish([task("t")])
  const copy = await copierOn(store)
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
    await inLanes(copies, 16, () => copy())
    return { claim: await typical(claim), list: await typical(list) }
  }

  const [few, all] = [await timesAfter(sized(1000)), await timesAfter(sized(99_000))]
  await swarm.close()
  await close()
  return { historyClaim: all.claim / few.claim, historyList: all.list / few.list }
}
