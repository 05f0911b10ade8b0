import type { Agent, AgentOptions, OnFailure, Spawn, Tools, Verify, WindowRule } from "./definition/Bindings.ts"
import { made } from "./definition/Closures.ts"
import type { Model } from "./ports/Model.ts"

export type {
  Agent,
  AnyAgent as Any,
  BindingContext as Context,
  Call,
  GenerateOptions,
  OnFailure,
  Progress,
  RunAgentOptions,
  Spawn,
  Verdict,
  Verify,
  WindowRule
} from "./definition/Bindings.ts"

/** Gives an agent its types. A plain object works too. */
export const make = <
  In = unknown,
  Out = string,
  T extends Tools = {},
  M extends Model | undefined = undefined,
  R1 = never,
  R2 = never,
  R3 = never,
  R4 = never
>(
  agent: AgentOptions<In, Out> & {
    readonly tools?: T | undefined
    /** Defaults to the `Model` service. */
    readonly model?: M | undefined
    /** Checks an output that fits its Schema. Only an accepted one completes the task. */
    readonly verify?: Verify<In, Out, R1> | undefined
    /** Gives the tasks to store together with the accepted output. */
    readonly spawn?: Spawn<In, Out, R2> | undefined
    readonly window?: WindowRule<R3> | undefined
    readonly onFailure?: OnFailure<In, R4> | undefined
  }
): NoInfer<Agent<In, Out, R1 | R2 | R3 | R4, T, M>> => made(agent, Object.values(agent.tools ?? {}))
