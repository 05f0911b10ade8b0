import assert from "node:assert/strict"
import { DBOS } from "@dbos-inc/dbos-sdk"
import type { OpenAgent } from "../../agents/sample.ts"
import { toolName } from "../../agents/script.ts"
import { loopOf } from "../loop.ts"
import { configure } from "./config.ts"

/** A step that had lost its workflow's context would run, and not be stored. */
const checkStored = async () => {
  const [workflow] = await DBOS.listWorkflows({ limit: 1, sortDesc: true })
  const steps = workflow && (await DBOS.listWorkflowSteps(workflow.workflowID))
  assert.deepEqual(
    steps?.slice(0, 3).map(({ name }) => name),
    ["model", toolName, "model"]
  )
}

/** A run is a workflow, and each model call and each tool call is a step. */
export const open: OpenAgent = async (setup, _, address) => {
  configure(address)
  const ask = DBOS.registerWorkflow(
    loopOf(setup, (name, call) => DBOS.runStep(call, { name })),
    { name: "ask" }
  )
  await DBOS.launch()
  return { ask: (prompt) => ask(prompt), close: () => checkStored().then(() => DBOS.shutdown()) }
}
