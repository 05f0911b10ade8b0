import * as Effect from "effect/Effect"
import type { Attempt } from "../domain/Attempt.ts"
import { formatBytes, Limits } from "../domain/Limits.ts"
import type { Content } from "../domain/Task.ts"
import type { InvalidValue } from "../domain/TaskErrors.ts"
import * as Value from "../values/Value.ts"
import type { AnyAgent } from "../definition/Bindings.ts"
import { catchUp } from "../agent/CatchUp.ts"
import { seatOf } from "../agent/CustomLoop.ts"
import { type Job, outputsOf } from "./Work.ts"
import { converse } from "../agent/Loop.ts"
import { opening } from "../agent/FirstMessage.ts"
import { Planner } from "../definition/NewTasks.ts"
import { grantOf, type Session } from "../runtime/Execution.ts"
import { Thread } from "../agent/Thread.ts"

const failuresOf = ({ settled }: Attempt) =>
  settled
    .filter(([, { status }]) => status !== "completed")
    .map(([id, { error, status }]) => [id, JSON.stringify({ status, error: error?.message })] as const)

/** The outputs become part of its prompt, and come under that limit. */
const excessIn = ({ resultsLength }: Attempt) =>
  resultsLength > Limits.valueBytes
    ? `${formatBytes(resultsLength)}, and the limit for a prompt is ${formatBytes(Limits.valueBytes)}`
    : undefined

export const agentJob = Effect.fnUntraced(function* (
  session: Session,
  agent: AnyAgent,
  input: unknown,
  content: Content
): Effect.fn.Return<Job, InvalidValue> {
  const { attempt } = session
  const thread = yield* Thread.load(session)
  if (!thread.task) {
    const outputs = yield* outputsOf(session, excessIn(attempt))
    const { seen, ...board } = yield* catchUp(session, grantOf(session, agent))
    const data = {
      ...board,
      input: content.input === undefined ? undefined : Value.encodeWhole(content.input, "input"),
      results: attempt.results.map(({ forced, id }, index) => [id, outputs[index] ?? "null", forced] as const),
      failures: failuresOf(attempt)
    }
    yield* thread.prompt("task", opening(content.prompt ?? "", data), seen)
  }
  return {
    hear: (unread) => thread.hear(unread),
    work: (abort) =>
      Effect.gen(function* () {
        const loop = { agent, thread, input, policy: attempt.policy, abort }
        const output = yield* agent.conduct?.(seatOf(loop)) ?? converse(loop)
        const spawn = agent.spawn?.bind(agent)
        const spawns = spawn && (yield* session.handle("spawn", abort, { input }, (context) => spawn(output, context)))
        return { output, spawns: new Planner(session.bench, attempt.taskId).add(spawns ?? []) }
      })
  }
})
