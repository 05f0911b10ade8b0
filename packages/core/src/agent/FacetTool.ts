import * as Effect from "effect/Effect"

import type { Link } from "../definition/BindingOptions.ts"
import type { AnyTool } from "../definition/Bindings.ts"
import { text } from "../domain/Message.ts"
import { textOf } from "../machine/Facets.ts"
import { type Execution, Halt } from "../runtime/Execution.ts"
import type { ModelSchema } from "../values/SchemaTypes.ts"
import * as Value from "../values/Value.ts"
import { act, builtIn, mayRead } from "./BuiltInTool.ts"

export const linkOf = ({ attempt, port }: Execution): Link => ({
  run: attempt.run,
  taskId: attempt.taskId,
  ask: ({ name: facet }, command) =>
    Effect.flatMap(port.ask({ _tag: "Facet", facet, command }), (reply) => {
      if (reply._tag === "FacetReply") return Effect.succeed<any>(reply.reply)
      // The attempt's last move is stale by then, and changes nothing.
      if (reply._tag === "Ended") return Effect.fail<unknown>(new Halt({ move: { _tag: "Yield" } }))
      return Effect.dieMessage(`A facet's command got the reply ${JSON.stringify(reply)}`)
    }),
  bodies: (sequences) => Effect.map(port.bodies(sequences), (bodies) => bodies.map((body) => Value.decode<any>(body)))
})

/** What a facet's tool makes of a call: a command, whose decision is stored with the receipt, or the answer itself. */
export type ToolAction<Command> =
  | { readonly command: Command }
  | { readonly result: unknown }
  | { readonly refusal: string }

export interface FacetTool<Args, Command> {
  readonly description: string
  /** Fields that are optional and take null are put to the model as required, which suits strict providers. */
  readonly parameters?: ModelSchema<Args> | undefined
  readonly execute: (args: Args, link: Link) => Effect.Effect<ToolAction<Command>, unknown>
}

export const toolOf = <Args, Command>(
  facet: string,
  { description, execute, parameters }: FacetTool<Args, Command>
): AnyTool => {
  const tool = builtIn(description, parameters, (args, thread, call) =>
    Effect.flatMap(execute(args, linkOf(thread.execution)), (action) => {
      if ("command" in action)
        return act(thread, call, (address) => ({ _tag: "Facet", facet, command: action.command, call: address }))
      const said = "result" in action ? textOf(action.result) : action.refusal
      return Effect.flatMap(mayRead(thread, call), () => thread.finishCall(call, "refusal" in action, [text(said)]))
    })
  )
  return Object.assign(tool, { inOrder: true })
}
