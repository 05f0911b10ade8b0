import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Effectable from "effect/Effectable"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as Runtime from "effect/Runtime"
import { Prompt } from "../domain/Message.ts"
import { UncertainToolCall } from "../domain/TaskErrors.ts"
import * as Narrow from "../machine/Narrow.ts"
import type { Abort } from "../runtime/Abort.ts"
import type { AnyAgent, Call, RunAgentOptions } from "../definition/Bindings.ts"
import { checkNested } from "../definition/Checks.ts"
import { addsServices } from "../definition/Closures.ts"
import * as Codec from "../values/Codec.ts"
import { converse } from "./Loop.ts"
import { opening } from "./FirstMessage.ts"
import { Questions } from "./NestedThreads.ts"
import { Halt, type Session } from "../runtime/Execution.ts"
import { policyOf } from "../definition/Rules.ts"
import { Thread } from "./Thread.ts"

class Awaitable<A> extends Effectable.Class<A, Error> implements Call<A> {
  private readonly effect: Effect.Effect<A, Error>
  private readonly launch: (effect: Effect.Effect<A, Error>) => Promise<A>
  private promise: Promise<A> | undefined

  constructor(effect: Effect.Effect<A, Error>, launch: (effect: Effect.Effect<A, Error>) => Promise<A>) {
    super()
    this.effect = effect
    this.launch = launch
  }

  commit() {
    return this.effect
  }

  // oxlint-disable-next-line unicorn/no-thenable -- one context serves both Effect and async handlers
  then<B = A, C = never>(
    onValue?: ((value: A) => B | PromiseLike<B>) | null,
    onError?: ((error: unknown) => C | PromiseLike<C>) | null
  ): Promise<B | C> {
    this.promise ??= this.launch(this.effect)
    return this.promise.then(onValue, onError)
  }
}

const ended = () => new Error("The handler that this call belongs to has ended.")

const toError = (failure: unknown): Error => {
  if (failure instanceof Halt) return new UncertainToolCall({ message: "A tool call of the nested agent was cut off." })
  return failure instanceof Error ? failure : new Error(String(failure), { cause: failure })
}

/** The agents that one call of a handler runs inside itself. They end with the handler. */
export class Nested {
  private readonly session: Session
  private readonly owner: string
  private readonly abort: Abort
  private readonly runtime: Runtime.Runtime<never>
  private readonly fibers = new Set<Fiber.Fiber<unknown, unknown>>()
  private questions: Questions | undefined
  private readonly hasEnded: () => boolean

  constructor(session: Session, owner: string, abort: Abort, runtime: Runtime.Runtime<never>, hasEnded: () => boolean) {
    this.hasEnded = hasEnded
    this.session = session
    this.owner = owner
    this.abort = abort
    this.runtime = runtime
  }

  private converse(agent: AnyAgent, options: RunAgentOptions) {
    return Effect.gen(this, function* () {
      const { session } = this
      const { input: given, key, prompt } = options
      if (agent?.toolsContext !== undefined) (session.toolsContexts ??= new Set()).add(agent.toolsContext)
      checkNested(agent, options, session.bench.toolNames)
      Codec.encode(Prompt, prompt, "prompt")
      const input = given === undefined && !agent.input ? undefined : Codec.encode(agent.input, given, "input").text
      const parts = opening(prompt, { input })
      const questions = (this.questions ??= new Questions(session, this.owner))
      const hasServices = addsServices(this.runtime.context, yield* Effect.context<never>())
      const id = questions.threadFor({ agent, key, hasServices }, parts)
      const thread = yield* Thread.load(session, id)
      if (!thread.task) yield* thread.prompt("task", parts)
      const policy = Narrow.policy(session.attempt.policy, policyOf(agent.policy))
      const conversation = converse({ agent, thread, input: given, policy, abort: this.abort })
      return yield* Effect.onError(conversation, () => Effect.sync(() => questions.failed(id)))
    })
  }

  private launch<A>(effect: Effect.Effect<A, Error>): Promise<A> {
    return new Promise((resolve, reject) => {
      if (this.hasEnded()) return reject(ended())
      const fiber = Runtime.runFork(this.runtime, Effect.annotateLogs(effect, "taskId", this.session.attempt.taskId))
      const child = { abort: () => fiber.unsafeInterruptAsFork(fiber.id()) }
      this.fibers.add(fiber)
      if (this.abort.isAborted) child.abort()
      else this.abort.adopt(child)
      fiber.addObserver((exit) => {
        this.fibers.delete(fiber)
        this.abort.release(child)
        if (Exit.isSuccess(exit)) resolve(exit.value)
        else if (!Cause.isInterruptedOnly(exit.cause)) reject(Cause.squash(exit.cause))
        else reject(this.abort.reason ?? ended())
      })
    })
  }

  call<A>(effect: Effect.Effect<A, unknown>): Call<A> {
    const contained = Effect.catchAllCause(effect, (cause) => Effect.fail(toError(Cause.squash(cause))))
    return new Awaitable(contained, (work) => this.launch(work))
  }

  /** The caller's signature gives the output its type. */
  run(agent: AnyAgent, options: RunAgentOptions): Call<any> {
    return this.call(this.converse(agent, options))
  }

  close(): Effect.Effect<void> {
    return Fiber.interruptAll([...this.fibers])
  }
}
