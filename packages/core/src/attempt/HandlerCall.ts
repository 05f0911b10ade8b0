import * as Cause from "effect/Cause"
import type { Clock } from "effect/Clock"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as FiberRef from "effect/FiberRef"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as Runtime from "effect/Runtime"
import { runNested } from "../agent/NestedAgent.ts"
import { NestedThreads } from "../agent/NestedThreads.ts"
import type { Call, Handled } from "../definition/BindingOptions.ts"
import type { AnyAgent, RunAgentOptions, TaskContext } from "../definition/Bindings.ts"
import type { Durable } from "../definition/StepTypes.ts"
import { InvalidInput } from "../domain/RunErrors.ts"
import { EffectWouldRepeat, InvalidValue, UncertainToolCall } from "../domain/TaskErrors.ts"
import type { Abort } from "../runtime/Abort.ts"
import { type Execution, Halt, type Owner, parked, parkingOf } from "../runtime/Execution.ts"
import { invoke, type HandlerScope } from "../runtime/Handler.ts"
import { Awaitable } from "./Awaitable.ts"
import { runChild } from "./ChildRuns.ts"
import { handlerClock } from "./HandlerClock.ts"
import { Pass } from "./Pass.ts"
import { enclosingPass, isCalledByStep, runStep } from "./Steps.ts"
import { receive, sleep } from "./Waits.ts"

/** Every field is its own, so that it can be spread or destructured. */
class HandlerContext implements TaskContext, Durable {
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
  readonly scheduledAt: number | undefined
  declare readonly signal: AbortSignal
  readonly generate: TaskContext["generate"]
  readonly runAgent: TaskContext["runAgent"]
  readonly step: Durable["step"]
  readonly sleep: Durable["sleep"]
  readonly receive: Durable["receive"]
  readonly runChild: Durable["runChild"]

  constructor({ attempt: { attempt, run, scheduledAt, taskId }, context }: Execution, abort: Abort, call: HandlerCall) {
    this.#abort = abort
    this.scope = run.scope
    this.runId = run.runId
    this.taskId = taskId
    this.attempt = attempt
    this.context = context
    this.scheduledAt = scheduledAt
    // V8 allocates a function literal that is assigned to a field in the old generation, with the same effect.
    const generate: TaskContext["generate"] = (options) =>
      call.runAgent(
        { instructions: options?.instructions, model: options?.model, output: options?.output },
        { prompt: options?.prompt }
      )
    const runAgent: TaskContext["runAgent"] = (agent, options) => call.runAgent(agent, options)
    this.generate = generate
    this.runAgent = runAgent
    this.step = call.durable(runStep)
    this.sleep = call.durable(sleep)
    this.receive = call.durable(receive)
    this.runChild = call.durable(runChild)
    Object.defineProperty(this, "signal", HandlerContext.#lazySignal)
  }
}

const ended = () => new Error("The handler that this call belongs to has ended.")

const never = () => new Promise<never>(() => {})

const outsideExecute = "Only the execute of a reducer or a tool can have steps and waits."

const insideStep = "A step can't have a step or a wait inside it. Move that out of the step."

const refusals = [InvalidInput, InvalidValue, UncertainToolCall, EffectWouldRepeat]

/** The checks before a nested conversation throw their errors. */
const refusalIn = (thrown: unknown) =>
  refusals.some(({ _tag }) => Predicate.isTagged(thrown, _tag)) ? Option.some(Effect.fail(thrown)) : Option.none()

const toError = (failure: unknown): unknown => {
  if (failure instanceof Halt) return new UncertainToolCall({ message: "A tool call of the nested agent was cut off." })
  return failure instanceof Error || Predicate.hasProperty(failure, "_tag")
    ? failure
    : new Error(String(failure), { cause: failure })
}

/** One call of a handler: the context that it gets, and the work that it starts through that, which ends with it. */
export class HandlerCall {
  readonly context: TaskContext & Durable
  /** Set while the handler runs with no fiber. It gives it one. */
  needsScope: (() => unknown) | undefined
  private within: HandlerScope | undefined
  private services = Context.empty()
  private threads: NestedThreads | undefined
  private madePass: Pass | undefined
  /** Set if the handler's Effect runs on a clock of its own, which nothing that it calls here must use. */
  private realClock: Clock | undefined

  constructor(
    private readonly execution: Execution,
    private readonly name: string,
    private readonly abort: Abort,
    private readonly owner?: Owner
  ) {
    this.context = new HandlerContext(execution, abort, this)
  }

  run<A>(handler: () => Handled<A, any>): Effect.Effect<A, unknown> {
    const call = (within: HandlerScope) => {
      this.within = within
      this.services = within.fiber.currentContext
      const handled = handler()
      return this.owner && Effect.isEffect(handled) ? this.timed(handled as Effect.Effect<A, unknown>) : handled
    }
    if (!this.owner) return invoke(call, this.abort)
    return Effect.onExit(invoke(call, this.abort, true), (exit) => this.madePass?.close(exit) ?? Effect.void)
  }

  private timed<A>(effect: Effect.Effect<A, unknown>) {
    return Effect.clockWith((clock) =>
      Effect.withClock(
        effect,
        handlerClock((this.realClock = clock), () => this.pass)
      )
    )
  }

  private get pass() {
    const { abort, execution, owner } = this
    return owner && (this.madePass ??= new Pass(execution, owner, abort, () => this.within?.stop?.(parked)))
  }

  /** Gives the function that finds the call's pass, and whether a step of it is calling. It must be made as that calls. */
  private placeOf() {
    const isOnStack = this.madePass !== undefined && isCalledByStep(this.madePass)
    return Effect.map(FiberRef.get(enclosingPass), (enclosing) => {
      const { pass } = this
      return { pass, isInStep: isOnStack || (pass !== undefined && enclosing === pass) }
    })
  }

  /** Throws if a step is calling what takes effect only with the task's output, as a later pass would skip that. */
  refuseInStep(verb: string): void {
    const pass = this.madePass
    if (!pass) return
    const enclosing = Option.map(Fiber.getCurrentFiber(), (fiber) => fiber.getFiberRef(enclosingPass))
    if (Option.contains(enclosing, pass) || isCalledByStep(pass))
      throw pass.fault(
        `${verb} takes effect with the task's output, so it can't be inside a step. Call it after the step.`
      )
  }

  /** Makes `step` or one of the waits. The context's own signatures give them their types. */
  durable(begin: (pass: Pass, ...args: [any, any, any]) => Effect.Effect<unknown, unknown>) {
    return (...args: Array<unknown>): Call<any, any, never> =>
      this.offer(
        Effect.flatMap(this.placeOf(), ({ isInStep, pass }) => {
          if (!pass || isInStep) return new InvalidInput({ message: pass ? insideStep : outsideExecute })
          return pass.isOver ? Effect.interrupt : begin(pass, args[0], args[1], args[2])
        })
      )
  }

  /** Runs what an `async` handler awaits, in the call's scope. */
  async launch<A>(effect: Effect.Effect<A, unknown>): Promise<A> {
    this.needsScope?.()
    const { abort, within, services } = this
    if (this.madePass?.isParked) return never()
    if (!within || within.hasEnded || abort.reason) throw abort.reason ?? ended()
    const fiberRefs = within.fiber.getFiberRefs()
    const runtime = Runtime.make({ ...Runtime.defaultRuntime, context: services, fiberRefs })
    const awaited = Effect.flatMap(Effect.forkIn(effect, within.scope), (fiber) => {
      const child = { abort: () => fiber.unsafeInterruptAsFork(fiber.id()) }
      abort.adopt(child)
      return Effect.tap(Fiber.await(fiber), () => abort.release(child))
    })
    const exit = await Runtime.runPromise(runtime, awaited)
    if (this.madePass?.isParked) return never()
    if (Exit.isSuccess(exit)) return exit.value
    throw Cause.isInterruptedOnly(exit.cause) ? (abort.reason ?? ended()) : Cause.squash(exit.cause)
  }

  offer<A, E>(effect: Effect.Effect<A, E>): Call<A, E> {
    return new Awaitable<A, E>(
      Effect.suspend(() => (this.realClock ? Effect.withClock(effect, this.realClock) : effect)),
      this
    )
  }

  /** The caller's signature gives the output and the errors their types. */
  runAgent(agent: AnyAgent, options: RunAgentOptions): Call<any, any> {
    const { abort, execution } = this
    const threads = (this.threads ??= new NestedThreads(execution, this.name))
    const nested = Effect.flatMap(this.placeOf(), ({ isInStep, pass }) => {
      if (pass?.isParked) return Effect.interrupt
      const mayPark = () => !isInStep && pass?.mayPark === true
      const work = runNested({ execution, abort, threads, mayPark, services: this.services }, agent, { ...options })
      if (!pass) return work
      return Effect.catchAll(pass.busy(work), (failure) => {
        // A handler with no steps is told of a call in doubt, as it may not run again.
        if (!(failure instanceof Halt) || !mayPark() || (execution.doubt && !pass.hasSteps)) return Effect.fail(failure)
        parkingOf(execution).forRoom ||= failure.forRoom === true
        return pass.block
      })
    })
    return this.offer(Effect.mapError(Effect.catchSomeDefect(nested, refusalIn), toError))
  }
}
