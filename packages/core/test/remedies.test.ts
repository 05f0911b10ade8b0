import * as Either from "effect/Either"
import { expect, it } from "vitest"
import { parseEvent } from "../src/values/Formats.ts"
import { toTaskError } from "../src/values/Thrown.ts"

it.for([
  ["retry", "Check what it did, then name it in retryTaskIds, taskOutputs or taskFailures."],
  ["restart", "Check what it did, then name the task in restartTaskIds, taskOutputs or taskFailures."],
  ["check-calls", "Check each, then name it in retryToolCallIds or give its result in toolResults."]
])("a task that format 1 held gets the remedy %s", ([kind, text]) => {
  const error = { _tag: "Held", message: `It was held. ${text} More follows.` }
  const stored = JSON.stringify({ type: "task.interrupted", timestamp: 1, taskId: "a", error })
  expect(Either.getOrThrow(parseEvent(stored, 3))).toMatchObject({ error: { ...error, remedies: [{ kind, text }] } })
})

it("a stored error keeps its remedies, without secrets or other fields", () => {
  const secret = "a-secret-0123456789"
  const remedies = [{ kind: "k", text: `Change ${secret}.`, value: secret, request: "private" }]
  const stored = toTaskError({ message: `No. Change ${secret}.`, remedies }, [secret])
  expect(JSON.stringify(stored)).not.toMatch(/a-secret|private/)
  expect(stored.message).toBe(`No. ${stored.remedies?.[0]?.text}`)
})
