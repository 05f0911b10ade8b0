import assert from "node:assert/strict"
import { type Figures, inLanes, median, sized, timed, times } from "../harness.ts"
import { output } from "../speed.ts"
import { freshStore, inFolder } from "../stores.ts"
import { swarmOn, task } from "../swarm.ts"

const microsPerTask = async (folder: string, count: number) => {
  let executed = 0
  const { finish, swarm } = await swarmOn((await freshStore("sqlite", folder)).layer, async () => {
    executed++
    return output
  })
  const tasks = times(count, (n) => ({ ...task(`t${n}`), cohort: { id: `c${Math.floor(n / 3)}`, concurrency: 1 } }))
  const millis = await timed(async () => assert.deepEqual(await finish(tasks), output))
  await swarm.close()
  assert.equal(executed, count)
  return (millis / count) * 1000
}

/** The time a task with a cohort for every 3 tasks, at 30,000 over that at 3,000. On SQLite. */
export default (): Promise<Figures> =>
  inFolder(async (folder) => {
    // The first half only warms the code up.
    const few = median((await inLanes(6, 1, () => microsPerTask(folder, sized(3000)))).slice(3))
    const all = await microsPerTask(folder, sized(30_000))
    return { micros: all, ratio: all / few }
  })
