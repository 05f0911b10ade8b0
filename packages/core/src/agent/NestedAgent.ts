import * as Clock from "effect/Clock"
import type * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as FiberRef from "effect/FiberRef"
import type { AnyAgent, RunAgentOptions } from "../definition/Bindings.ts"
import { checkNested } from "../definition/Checks.ts"
import { addsServices } from "../definition/Closures.ts"
import { policyOf, toolNamesOf } from "../definition/Rules.ts"
import { Prompt } from "../domain/Message.ts"
import { pastDeadline, PolicyViolation } from "../domain/TaskErrors.ts"
import { limitOf } from "../domain/Usage.ts"
import * as Narrow from "../machine/Narrow.ts"
import type { Abort } from "../runtime/Abort.ts"
import type { Execution } from "../runtime/Execution.ts"
import * as Codec from "../values/Codec.ts"
import { firstMessage } from "./FirstMessage.ts"
import { converse } from "./Loop.ts"
import type { NestedThreads } from "./NestedThreads.ts"
import { Thread } from "./Thread.ts"

/** The budgets of the nested agents that the current fiber runs within. */
const enclosingBudgets = FiberRef.unsafeMake<Thread["budgets"]>(undefined)

/** The call of a handler that runs the agent. */
export interface Caller {
  readonly execution: Execution
  readonly abort: Abort
  readonly threads: NestedThreads
  /** The services that the handler began with. */
  readonly services: Context.Context<never>
}

/** Runs an agent inside a handler, under the task's policy and budget and under its own. */
export const runNested = Effect.fnUntraced(function* (
  { abort, execution, services, threads }: Caller,
  agent: AnyAgent,
  options: RunAgentOptions
) {
  const { input: given, key, prompt } = options
  if (agent?.toolsContext !== undefined) (execution.toolsContexts ??= new Set()).add(agent.toolsContext)
  checkNested(agent, options, toolNamesOf(execution.definition.options))
  Codec.encode(Prompt, prompt, "prompt")
  const input = given === undefined && !agent.input ? undefined : Codec.encode(agent.input, given, "input").text
  const parts = firstMessage(prompt, { input })
  const hasServices = addsServices(services, yield* Effect.context<never>())
  const id = threads.threadFor({ agent, key, hasServices }, parts)
  const thread = yield* Thread.load(execution, id)
  const enclosing = yield* FiberRef.get(enclosingBudgets)
  thread.budgets = agent.budget ? [...(enclosing ?? []), { thread: id, limit: limitOf(agent.budget) }] : enclosing
  if (!thread.task) yield* thread.prompt("task", parts)
  const own = policyOf(agent.policy)
  const policy = Narrow.policy(execution.attempt.policy, own)
  const now = yield* Clock.currentTimeMillis
  const timeLeft = Narrow.least(own.deadlineAfter, own.deadlineAt === undefined ? undefined : own.deadlineAt - now)
  const late = () => new PolicyViolation(pastDeadline(now + (timeLeft ?? 0), "nested agent"))
  return yield* abort
    .within(timeLeft, late, (inner) => converse({ agent, thread, input: given, policy, abort: inner }))
    .pipe(
      Effect.locally(enclosingBudgets, thread.budgets),
      Effect.onError(() => Effect.sync(() => threads.failed(id)))
    )
})
