import assert from "node:assert/strict"
import type { Snapshot } from "@effect-swarm/core"
import { inLanes } from "../harness.ts"

/** Checks that each of these runs completes, and gives the outputs of all their tasks. */
export const completed = async (runs: ReadonlyArray<{ readonly finished: Promise<Snapshot<any>> }>) => {
  const outputs = await inLanes(runs.length, 16, async (index) => {
    const snapshot = await runs[index]?.finished
    assert.equal(snapshot?.run.status, "completed", JSON.stringify(snapshot?.tasks.find(({ error }) => error)?.error))
    return snapshot.tasks.map(({ result }): unknown => result?.output)
  })
  return outputs.flat()
}
