import type { AnyAgent, AnyTool } from "../definition/Bindings.ts"
import type { Policy } from "../domain/Policy.ts"
import type { Abort } from "../runtime/Abort.ts"
import { boardTools, grantOf } from "./BoardTools.ts"
import type { BuiltIn } from "./BuiltInTool.ts"
import type { Thread } from "./Thread.ts"

/** An agent at work on one thread. */
export interface LoopState {
  readonly agent: AnyAgent
  readonly thread: Thread
  readonly input: unknown
  readonly policy: Policy
  readonly abort: Abort
  /** The agent's tools that the policy allows. */
  readonly tools: ReadonlyMap<string, AnyTool & Partial<BuiltIn>>
}

export const allows = (names: ReadonlyArray<string> | undefined, name: string): boolean => names?.includes(name) ?? true

/** Gives an agent its own tools and those of its grant, as far as the policy allows them. */
export const equip = (start: Omit<LoopState, "tools">): LoopState => {
  const { agent, policy, thread } = start
  const grant = (thread.id === undefined || agent.blackboard) && grantOf(thread.execution, agent)
  const granted = { ...agent.tools, ...(grant && boardTools(grant, thread.execution.attempt.plan.group)) }
  return { ...start, tools: new Map(Object.entries(granted).filter(([name]) => allows(policy.tools, name))) }
}
