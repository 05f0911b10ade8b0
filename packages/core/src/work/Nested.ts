import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Effectable from "effect/Effectable"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as Runtime from "effect/Runtime"
import { hash } from "../domain/Hash.ts"
import { Prompt } from "../domain/Message.ts"
import { UncertainToolCall } from "../domain/TaskErrors.ts"
import * as Value from "../domain/Value.ts"
import * as Narrow from "../machine/Narrow.ts"
import type { Abort } from "./Abort.ts"
import { instructionsOf } from "./Answer.ts"
import type { AnyAgent, Call } from "./Bindings.ts"
import { checkAgent } from "./Checks.ts"
import * as Codec from "./Codec.ts"
import { converse } from "./Loop.ts"
import { opening } from "./Opening.ts"
import { Halt, type Session } from "./Session.ts"
import { policyOf } from "./Settings.ts"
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
  /** How often each question was asked, as asking twice means wanting two answers. */
  private readonly asked = new Map<string, number>()
  private readonly hasEnded: () => boolean

  constructor(session: Session, owner: string, abort: Abort, runtime: Runtime.Runtime<never>, hasEnded: () => boolean) {
    this.hasEnded = hasEnded
    this.session = session
    this.owner = owner
    this.abort = abort
    this.runtime = runtime
  }

  private converse(agent: AnyAgent, prompt: Prompt, given: unknown) {
    return Effect.gen(this, function* () {
      checkAgent(agent, "The nested agent")
      Codec.encode(Prompt, prompt, "prompt")
      const input = given === undefined && !agent.input ? undefined : Codec.encode(agent.input, given, "input").text
      const parts = opening(prompt, { input })
      // The name follows from the question alone, so a later attempt finds the stored conversation.
      const question = hash(Value.encodeWhole([instructionsOf(agent), agent.model?.id ?? null, parts], "prompt"))
      const count = (this.asked.get(question) ?? 0) + 1
      this.asked.set(question, count)
      const thread = yield* Thread.load(this.session, `${this.owner}/${question}-${count}`)
      if (!thread.task) yield* thread.prompt("task", parts)
      const policy = Narrow.policy(this.session.attempt.policy, policyOf(agent.policy))
      return yield* converse({ agent, thread, input: given, policy, abort: this.abort })
    })
  }

  private launch<A>(effect: Effect.Effect<A, Error>): Promise<A> {
    return new Promise((resolve, reject) => {
      if (this.hasEnded()) return reject(ended())
      const fiber = Runtime.runFork(this.runtime, Effect.annotateLogs(effect, "taskId", this.session.attempt.taskId))
      const stop = () => fiber.unsafeInterruptAsFork(fiber.id())
      const { signal } = this.abort
      this.fibers.add(fiber)
      if (signal.aborted) stop()
      else signal.addEventListener("abort", stop)
      fiber.addObserver((exit) => {
        this.fibers.delete(fiber)
        signal.removeEventListener("abort", stop)
        if (Exit.isSuccess(exit)) resolve(exit.value)
        else if (!Cause.isInterruptedOnly(exit.cause)) reject(Cause.squash(exit.cause))
        else reject(signal.reason ?? ended())
      })
    })
  }

  call<A>(effect: Effect.Effect<A, unknown>): Call<A> {
    const contained = Effect.catchAllCause(effect, (cause) => Effect.fail(toError(Cause.squash(cause))))
    return new Awaitable(contained, (work) => this.launch(work))
  }

  /** The caller's signature gives the output its type. */
  run(agent: AnyAgent, prompt: Prompt, input?: unknown): Call<any> {
    return this.call(this.converse(agent, prompt, input))
  }

  close(): Effect.Effect<void> {
    return Fiber.interruptAll([...this.fibers])
  }
}
