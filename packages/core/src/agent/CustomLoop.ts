import * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import { text } from "../domain/Message.ts"
import * as Value from "../values/Value.ts"
import { textOf } from "../machine/Facets.ts"
import type { AnyTool, Link, Seat } from "../definition/Bindings.ts"
import { act, builtIn, mayRead } from "./BuiltInTool.ts"
import * as Loop from "./Loop.ts"
import { Halt, type Session } from "../runtime/Execution.ts"

const linkOf = ({ attempt, port }: Session): Link => ({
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

export const seatOf = (start: Omit<Loop.Loop, "tools">): Seat => {
  const loop = Loop.equip(start)
  return {
    ...linkOf(loop.thread.session),
    settle: Effect.suspend(() => Loop.settle(loop)),
    reply: (step) => Loop.reply({ ...loop, agent: { ...loop.agent, ...step } })
  }
}

/** What a facet's tool makes of a call: a command, whose decision is stored with the receipt, or the answer itself. */
export type Deed<Command> = { readonly command: Command } | { readonly result: unknown } | { readonly refusal: string }

export interface FacetTool<Args, Command> {
  readonly description: string
  /** Fields that are optional and take null are put to the model as required, which suits strict providers. */
  readonly parameters?: Schema.Schema<Args, any> | undefined
  readonly execute: (args: Args, link: Link) => Effect.Effect<Deed<Command>, unknown>
}

export const toolOf = <Args, Command>(
  facet: string,
  { description, execute, parameters }: FacetTool<Args, Command>
): AnyTool => {
  const tool = builtIn(description, parameters, (args, thread, call) =>
    Effect.flatMap(execute(args, linkOf(thread.session)), (deed) => {
      if ("command" in deed)
        return act(thread, call, (address) => ({ _tag: "Facet", facet, command: deed.command, call: address }))
      const said = "result" in deed ? textOf(deed.result) : deed.refusal
      return Effect.flatMap(mayRead(thread, call), () => thread.finishCall(call, "refusal" in deed, [text(said)]))
    })
  )
  return Object.assign(tool, { inOrder: true })
}
