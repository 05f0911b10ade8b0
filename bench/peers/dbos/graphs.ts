import assert from "node:assert/strict"
import { DBOS } from "@dbos-inc/dbos-sdk"
import { inLanes, times } from "../../harness.ts"
import { concurrency, type OpenEngine } from "../../speed.ts"
import { configure } from "./config.ts"

/** A run is a workflow and a task is a step, which costs less than a child workflow or a queue. */
export const open: OpenEngine = async (work, _, address) => {
  configure(address)
  const step = DBOS.registerStep(work, { name: "work" })

  const inSequence = async (sleeps: ReadonlyArray<number>) => {
    let last: unknown
    for (const sleep of sleeps) last = await step(sleep)
    return last
  }

  return {
    fan: (width) =>
      DBOS.registerWorkflow(
        async () => {
          await step()
          assert.equal((await inLanes(width, concurrency, () => step())).length, width)
          return step()
        },
        { name: "fan" }
      ),
    chain: (length) => DBOS.registerWorkflow(() => inSequence(times(length, () => 0)), { name: "chain" }),
    // A workflow's steps must start in a fixed order, so each chain is a child workflow.
    sleepers: (chains) => {
      const chain = DBOS.registerWorkflow(inSequence, { name: "chain" })
      return DBOS.registerWorkflow(async () => (await Promise.all(chains.map((sleeps) => chain(sleeps)))).at(-1), {
        name: "sleepers"
      })
    },
    launch: () => DBOS.launch(),
    close: () => DBOS.shutdown()
  }
}
