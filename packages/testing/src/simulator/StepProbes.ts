import { type Durable, type StepContext, StoredError } from "@effect-swarm/core"
import { encodeValue } from "@effect-swarm/core/internal"
import * as Cause from "effect/Cause"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Effectable from "effect/Effectable"
import * as Exit from "effect/Exit"
import * as Option from "effect/Option"
import type { Activity, Asked, Given } from "./checks/Evidence.ts"
import { fieldOf } from "./checks/Posts.ts"
import type { Kernel } from "./Kernel.ts"

type Call = Effect.Effect<unknown, unknown> & Pick<Promise<unknown>, "then" | "catch" | "finally">

/** A call that tells when a handler begins to wait for it, and how that ends. */
class Watched extends Effectable.Class<unknown, unknown> implements Call {
  private readonly call: Call
  private readonly begin: () => (exit: Exit.Exit<unknown, unknown>) => void

  constructor(call: Call, begin: Watched["begin"]) {
    super()
    this.call = call
    this.begin = begin
  }

  commit() {
    return Effect.suspend(() => {
      const end = this.begin()
      return Effect.onExit(this.call, (exit) => Effect.sync(() => end(exit)))
    })
  }

  // oxlint-disable-next-line unicorn/no-thenable -- it stands for a call that is both an Effect and a promise
  then<B = unknown, C = never>(
    onValue?: ((value: unknown) => B | PromiseLike<B>) | null,
    onError?: ((error: unknown) => C | PromiseLike<C>) | null
  ): Promise<B | C> {
    const end = this.begin()
    void this.call.then(
      (value) => end(Exit.succeed(value)),
      (error) => end(Exit.fail(error))
    )
    return this.call.then(onValue, onError)
  }

  catch<C = never>(onError?: ((error: unknown) => C | PromiseLike<C>) | null) {
    return this.then(undefined, onError)
  }

  finally(onEnd?: (() => void) | null) {
    return this.then().finally(onEnd)
  }
}

const storedText = (value: unknown) => encodeValue(value ?? null, "value").text

const childText = (snapshot: unknown) => {
  const run = fieldOf(snapshot, "run")
  return run === undefined ? undefined : JSON.stringify([fieldOf(run, "runId"), fieldOf(run, "status")])
}

const millisOf = (time: unknown) => Option.getOrUndefined(Option.map(Duration.decodeUnknown(time), Duration.toMillis))

/** The failures that say what is on record. Any other is a refusal, or the end of the pass. */
const recordedFailureOf = (kind: Asked["kind"], error: unknown): Pick<Given, "failure"> | undefined => {
  if (kind === "receive") return fieldOf(error, "_tag") === "ReceiveTimeout" ? { failure: "timeout" } : undefined
  return error instanceof StoredError ? { failure: error.message } : undefined
}

/** Watches one pass through a handler: what it asks for, what it is given, and which of its steps really run. */
export class StepProbes {
  readonly asked: Array<Asked> = []
  /** How many calls to the engine the handler is waiting for. */
  waiting = 0
  /** Counts what is asked for, given and given up on, to put those in order. */
  private turn = 0
  private readonly kernel: Kernel

  constructor(kernel: Kernel) {
    this.kernel = kernel
  }

  /** Counts the time that the handler spends on the call as the engine's. */
  waitFor(call: Call, begin?: Watched["begin"]): any {
    return new Watched(call, () => {
      const end = begin?.()
      this.waiting++
      return (exit) => {
        this.waiting--
        end?.(exit)
      }
    })
  }

  private watch(
    call: Call,
    about: Pick<Asked, "kind" | "name">,
    textOf?: (value: unknown) => string | undefined,
    time?: unknown
  ) {
    const { kernel } = this
    let first: Asked | undefined
    return this.waitFor(call, () => {
      if (first) return () => {}
      const due = time instanceof Date ? time.getTime() : kernel.now + (millisOf(time) ?? 0)
      const asked: Asked = (first = { ...about, due, from: this.turn++ })
      this.asked.push(asked)
      return (exit) => {
        asked.to = this.turn++
        const error = Exit.isFailure(exit) && Option.getOrUndefined(Cause.failureOption(exit.cause))
        const given = Exit.isSuccess(exit) ? { value: textOf?.(exit.value) } : recordedFailureOf(about.kind, error)
        asked.given = given && { ...given, at: kernel.now }
      }
    })
  }

  /** Puts itself in the place of the context's calls. `onRun` comes before a step's own code, and is given what that returns. */
  attach(
    context: Durable,
    onRun: (step: Omit<Extract<Activity, { kind: "step" }>, "owner">) => <A>(result: A) => A
  ): void {
    const { receive, runChild, sleep, step }: Record<keyof Durable, (name: string, ...rest: Array<any>) => any> =
      context
    const probed: Record<keyof Durable, (name: string, ...rest: Array<any>) => unknown> = {
      step: (name, run, options) => {
        const noted = (given: StepContext) => {
          const { idempotencyKey } = given
          for (const asked of this.asked) if (asked.name === name) asked.hasRun = true
          return onRun({ kind: "step", name, idempotencyKey, idempotent: options?.idempotent ?? false })(run(given))
        }
        const call = step(name, typeof run === "function" ? noted : run, options)
        return this.watch(call, { kind: "step", name }, options?.output ? undefined : storedText)
      },
      sleep: (name, time) => this.watch(sleep(name, time), { kind: "sleep", name }, undefined, time),
      receive: (name, options) =>
        this.watch(
          receive(name, options),
          { kind: "receive", name },
          options?.schema ? undefined : storedText,
          options?.timeout
        ),
      runChild: (name, ...rest) => this.watch(runChild(name, ...rest), { kind: "child", name }, childText)
    }
    Object.assign(context, probed)
  }
}
