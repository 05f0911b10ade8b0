import type * as Effect from "effect/Effect"
import type { RunKey } from "../domain/Run.ts"
import type { Facet } from "../machine/Facets.ts"
import type { AnyAgent, AnyBinding, AnyReducer, AnyTool } from "./Bindings.ts"
import type { Closures } from "./Closures.ts"
import type { AnySchema } from "../values/Codec.ts"

/** A piece of a model's reply, as it arrives. A call that is tried again sends its text again. */
export interface Token extends RunKey {
  readonly taskId: string
  readonly text: string
}

/** A definition's code and settings, as attempts use them. */
export interface Workbench {
  readonly name: string
  readonly version: string
  readonly agents: ReadonlyMap<string, AnyAgent>
  readonly reducers: ReadonlyMap<string, AnyReducer>
  readonly context: AnySchema | undefined
  readonly facets: ReadonlyArray<Facet>
  /** The tools that a policy may name. */
  readonly toolNames: ReadonlyArray<string>
  readonly closures: Closures
  /** The `Model` service's id, and whether a person chose it for this process. */
  readonly model: { readonly id: string; readonly isChosen: boolean } | undefined
  readonly approvalTimeout: number | undefined
  readonly onToken: ((token: Token) => unknown) | undefined
  /** `off` unless the application installed a tracer, as spans cost a no-op task more than all else. */
  readonly tracing: "off" | "on" | "content"
  /** The semaphore of a tool that has a `concurrency`. */
  readonly gateOf: (tool: AnyTool) => Effect.Semaphore
}

export const bindingNamed = (bench: Workbench, name: string): AnyBinding | undefined =>
  bench.reducers.get(name) ?? bench.agents.get(name)
