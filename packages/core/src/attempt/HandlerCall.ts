import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Option from "effect/Option"
import * as Runtime from "effect/Runtime"
import type { Attempt } from "../domain/Attempt.ts"
import type { Abort } from "../runtime/Abort.ts"
import type { TaskContext } from "../definition/Bindings.ts"
import { isDone } from "./FastPath.ts"
import { begin, contained } from "../runtime/Handler.ts"
import { Nested } from "../agent/NestedAgent.ts"
import type { Port } from "../runtime/AttemptPort.ts"
import type { Session } from "../runtime/Execution.ts"
import type { Workbench } from "../definition/Definition.ts"

/** A call counts toward `maxCalls` from when it is gated or run, unless it is then denied. */
const countedCalls = ({ forgottenCalls, receipts }: Attempt, tool: string) =>
  [...forgottenCalls, ...receipts]
    .filter((receipt) => receipt.tool === tool && receipt.verdict?.approved !== false)
    .filter(({ dispatch, stage }) => dispatch || stage._tag !== "Finished")
    .map(({ toolCallId }) => toolCallId)

/** Every field is its own, so that it can be spread or destructured. */
class HandlerContext implements TaskContext {
  // A getter in an object literal would be made anew for each task, and keep all of it from the young generation's GC.
  static readonly #lazySignal = {
    enumerable: true,
    get(this: HandlerContext) {
      return this.#abort.signal
    }
  }

  readonly #abort: Abort
  readonly scope: string
  readonly runId: string
  readonly taskId: string
  readonly attempt: number
  readonly context: unknown
  declare readonly signal: AbortSignal
  readonly generate: TaskContext["generate"]
  readonly runAgent: TaskContext["runAgent"]

  constructor({ attempt, run, taskId }: Attempt, context: unknown, abort: Abort, nested: () => Nested) {
    this.#abort = abort
    this.scope = run.scope
    this.runId = run.runId
    this.taskId = taskId
    this.attempt = attempt
    this.context = context
    // V8 allocates a function literal that is assigned to a field in the old generation, with the same effect.
    const generate: TaskContext["generate"] = ({ instructions, model, output, prompt }) =>
      nested().run({ instructions, model, output }, { prompt })
    const runAgent: TaskContext["runAgent"] = (agent, options) => nested().run(agent, options)
    this.generate = generate
    this.runAgent = runAgent
    Object.defineProperty(this, "signal", HandlerContext.#lazySignal)
  }
}

export const open = (bench: Workbench, attempt: Attempt, port: Port, context: unknown): Session => {
  const counted = new Map<string, Set<string>>()

  const session: Session = {
    bench,
    attempt,
    port,
    inDoubt: new Map(),
    doubt: undefined,
    repeat: undefined,
    hasReturned: false,
    keys: undefined,
    nestedCalls: undefined,
    toolsContexts: undefined,
    handle: (...call) => Effect.suspend(() => session.handleNow(...call)),
    handleNow: (owner, abort, extra, handler) => {
      let nested: Nested | undefined
      let ended = false
      const fiber = Option.getOrThrow(Fiber.getCurrentFiber())
      const services = fiber.currentContext
      const runtime = () =>
        Runtime.make({ ...Runtime.defaultRuntime, context: services, fiberRefs: fiber.getFiberRefs() })
      const own = () => (nested ??= new Nested(session, owner, abort, runtime(), () => ended))
      const base = new HandlerContext(attempt, context, abort, own)
      const more = typeof extra === "function" ? extra((effect) => own().call(effect)) : extra
      const end = () => {
        ended = true
        return nested?.close() ?? Effect.void
      }
      const outcome = begin(() => handler(Object.assign(base, more)), abort)
      if (nested || !isDone(outcome)) return Effect.ensuring(contained(outcome), Effect.suspend(end))
      ended = true
      return outcome
    },
    claimCall: ({ id, name }, maxCalls) => {
      const ids = counted.get(name) ?? new Set(countedCalls(attempt, name))
      counted.set(name, ids)
      if (ids.size < maxCalls) ids.add(id)
      return ids.has(id)
    }
  }
  return session
}
