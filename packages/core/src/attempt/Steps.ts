// A step: journal its start, run it, journal its result, and give that back from then on.
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as FiberRef from "effect/FiberRef"
import * as Schema from "effect/Schema"
import type { Handled } from "../definition/BindingOptions.ts"
import { stepOptions } from "../definition/Checks.ts"
import type { StepContext, StepOptions } from "../definition/StepTypes.ts"
import type { Draft } from "../domain/Event.ts"
import { StoredError, type TaskError, TaskTimeout } from "../domain/TaskErrors.ts"
import * as Time from "../domain/Time.ts"
import type { Abort } from "../runtime/Abort.ts"
import { framesOf, isOnStack } from "../runtime/CurrentRun.ts"
import { awaitsRaise, errorOf, parkingOf, refusalOf, report, secretsOf } from "../runtime/Execution.ts"
import { invoke, isPromise } from "../runtime/Handler.ts"
import { whileBusy } from "../runtime/RateLimits.ts"
import { traced } from "../runtime/Tracing.ts"
import { quote } from "../text/Format.ts"
import { cleaner } from "../text/Secrets.ts"
import * as Codec from "../values/Codec.ts"
import type { AnySchema } from "../values/SchemaTypes.ts"
import { validated } from "../values/Validation.ts"
import * as Value from "../values/Value.ts"
import { backoffOf } from "./Failure.ts"
import type { Pass } from "./Pass.ts"
import type { Found } from "./Recall.ts"

type Run = (context: StepContext) => Handled<unknown, any>

type Options = StepOptions & { readonly output?: AnySchema | undefined }

interface Step {
  readonly pass: Pass
  readonly run: Run
  readonly options: Options
  readonly started: Draft<"step.started">["event"]
}

/** The body of a step that failed. `value` is the failure itself, if the step's `error` Schema took it. */
interface Failure {
  readonly error: TaskError
  readonly value?: unknown
}

/** How a try ended. It is `Stopped` if it left no result, and its pass must park. */
type Tried =
  | { readonly _tag: "Ended"; readonly body: string; readonly isError: boolean }
  | { readonly _tag: "Retrying" | "Stopped" }

const stepFrames = framesOf("effect-swarm-step")

/** The pass whose step the fiber is running. */
export const enclosingPass = FiberRef.unsafeMake<Pass | undefined>(undefined)

/** Whether a step's own code is calling. An async function has no fiber to say so. */
export const isCalledByStep = (pass: Pass): boolean => pass.execution.stepsRunning > 0 && isOnStack(stepFrames.uid)

const resultOf = ({ options, started: { name } }: Step, body: string, isError: boolean | undefined) => {
  if (!isError) return Codec.attempt(() => Codec.decode(options.output, body, `The result of step ${quote(name)}`))
  const { error, value } = Value.decode<Failure>(body)
  const own =
    options.error && value !== undefined && Codec.attempt(() => Codec.fromEncoded(options.error, value, "error"))
  return Either.left(own && Either.isRight(own) ? own.right : new StoredError(error))
}

const withoutSecrets = ({ execution }: Pass, value: unknown) => {
  const clean = cleaner(secretsOf(execution))
  const stored: unknown = JSON.parse(Value.encode(value, "error").text)
  return Value.decode(JSON.stringify(stored, (_, part) => (typeof part === "string" ? clean(part) : part)))
}

const failureOf = ({ options: { error: schema }, pass }: Step, thrown: unknown, error: TaskError) => {
  const encode = (value?: unknown) => Value.encode({ error, value } satisfies Failure, "error").text
  if (!schema || (Codec.isEffectSchema(schema) && !Schema.is(schema)(thrown))) return encode()
  return Either.getOrElse(
    Either.try(() => encode(withoutSecrets(pass, Codec.toEncoded(schema, thrown, "error")))),
    () => encode()
  )
}

const call = ({ options: { timeout }, pass, run, started }: Step, own: Abort, onTimeout: () => void) => {
  const { failures = 0, name, stepId: idempotencyKey } = started
  const limit = timeout === undefined ? undefined : Time.millis(timeout)
  const late = () => {
    onTimeout()
    return new TaskTimeout({ message: `The step ${quote(name)} did not finish within ${Time.show(limit ?? 0)}.` })
  }
  const handler = (abort: Abort) => () => {
    const context = {
      idempotencyKey,
      attempt: failures + 1,
      get signal() {
        return abort.signal
      }
    }
    const returned = stepFrames.call(() => run(context))
    return Effect.isEffect(returned) || !isPromise(returned) ? returned : stepFrames.follow(returned)
  }
  const { execution } = pass
  const work = Effect.acquireUseRelease(
    Effect.sync(() => execution.stepsRunning++),
    () =>
      whileBusy(
        execution,
        own,
        own.within(limit, late, (abort) => invoke(handler(abort), abort))
      ),
    () => Effect.sync(() => execution.stepsRunning--)
  )
  const span = () => ({ attributes: { "swarm.step.name": name } })
  return traced(execution.definition, `step ${name}`, span, execution)(Effect.locally(work, enclosingPass, pass))
}

type How = Pick<Draft<"step.finished">["event"], "hadEffect" | "isError" | "retryAt">

const finish = ({ pass, started: { name, stepId, taskId } }: Step, body: string, how: How = {}) => {
  const { isError = false, retryAt } = how
  const event = { type: "step.finished", taskId, stepId, name, ...how } as const
  pass.execution.inDoubt.delete(stepId)
  return Effect.flatMap(report(pass.execution, { event, body }), (): Effect.Effect<Tried> =>
    retryAt === undefined
      ? Effect.as(pass.inTurn(stepId), { _tag: "Ended", body, isError })
      : Effect.succeed({ _tag: "Retrying" })
  )
}

/** Journals the start, and says whether the step may go ahead. */
const begin = ({ pass, started }: Step) => {
  const { execution, mayPark, owner } = pass
  return Effect.flatMap(execution.port.ask({ _tag: "Step", draft: { event: started }, mayPark }), (reply) => {
    if (reply._tag === "Pause") {
      parkingOf(execution).yields = true
      return Effect.succeed(false)
    }
    if (reply._tag !== "Admitted") return refusalOf(reply)
    pass.journaled()
    if (!started.idempotent) execution.inDoubt.set(started.stepId, owner.toolCallId && `${owner.toolCallId}/`)
    return Effect.succeed(true)
  })
}

const doubt = ({ pass: { execution } }: Step, error: TaskError): Tried => {
  execution.doubt ??= error
  return { _tag: "Stopped" }
}

const tryOnce = Effect.fnUntraced(function* (step: Step, abort: Abort): Effect.fn.Return<Tried, unknown> {
  const { options, pass, started } = step
  const { execution } = pass
  if (!(yield* begin(step))) return { _tag: "Stopped" }
  let isCutOff = false
  const ran = yield* Effect.either(call(step, abort, () => (isCutOff = true)))
  const subject = `The result of step ${quote(started.name)}`
  const stored = Either.flatMap(ran, (value) => Codec.attempt(() => Codec.encode(options.output, value, subject)))
  if (Either.isRight(stored)) return yield* finish(step, stored.right.text)
  if (abort.isAborted) return yield* Effect.interrupt
  const error = errorOf(execution, stored.left)
  // A failure that a raise will mend is not the step's last word.
  const isPaused = awaitsRaise(execution, stored.left)
  const isUncertain = isCutOff || isPaused || error.uncertain || error._tag === "UncertainToolCall"
  if (isUncertain && !options.idempotent) return doubt(step, error)
  if (isPaused) return yield* Effect.fail(stored.left)
  const body = failureOf(step, stored.left, error)
  if (Either.isRight(ran))
    return yield* finish(step, body, { isError: true, hadEffect: !options.idempotent || undefined })
  const delay = yield* Effect.orElse(backoffOf(options.retry, started.failures ?? 0, error, abort), () => Effect.void)
  const retryAt = delay === undefined ? undefined : (yield* Clock.currentTimeMillis) + delay
  return yield* finish(step, body, { isError: true, retryAt })
})

/** Takes the result that a person gave. One that doesn't fit leaves the step uncertain, to be answered again. */
const takeSupplied = Effect.fnUntraced(function* (step: Step, sequence: number, isError: boolean) {
  const { options, pass, started } = step
  const [body = "null"] = yield* pass.execution.port.bodies([sequence])
  const given = Value.decode(body)
  if (isError) {
    const own = Either.getOrUndefined(
      Codec.attempt(() => options.error && Codec.fromEncoded(options.error, given, "error"))
    )
    const error = errorOf(
      pass.execution,
      own ?? { _tag: "MarkedFailed", message: typeof given === "string" ? given : body }
    )
    return yield* finish(step, failureOf(step, own, error), { isError: true })
  }
  const subject = `The result that was given for step ${quote(started.name)}`
  const stored = Codec.attempt(() => Codec.encodeGiven(options.output, given, subject))
  if (Either.isRight(stored)) return yield* finish(step, stored.right)
  const isBegun = yield* begin({ ...step, started: { ...started, idempotent: undefined } })
  return isBegun ? doubt(step, errorOf(pass.execution, stored.left)) : ({ _tag: "Stopped" } as const)
})

const startOf = (pass: Pass, name: string, stepId: string, { idempotent }: Options, found: Found | undefined) => {
  const failures = found?._tag === "Forgotten" ? undefined : found?.step.failures
  const { taskId } = pass.execution.attempt
  return { type: "step.started", taskId, stepId, name, owner: pass.owner.toolCallId, idempotent, failures } as const
}

export const runStep = Effect.fnUntraced(function* (pass: Pass, name: string, run: Run, given: Options = {}) {
  const { found, stepId } = yield* validated(() => (stepOptions({ ...given, run }, name), pass.claim(name, "step")))
  let step: Step = { pass, run, options: given, started: startOf(pass, name, stepId, given, found) }
  let stage = found?._tag === "Started" ? found.receipt.stage : undefined
  for (let isOnRecord = found?._tag === "Ended" || found?._tag === "Waiting"; ; isOnRecord = true, stage = undefined) {
    if (isOnRecord) {
      const { body = "null", outcome } = yield* pass.outcomeOf(stepId)
      if (outcome.kind === "step") return yield* resultOf(step, body, outcome.isError)
      step = { ...step, started: { ...step.started, failures: (outcome.failures ?? 0) + 1 } }
    }
    const [next, supplied] = [step, stage?._tag === "Supplied" && stage]
    const work = (abort: Abort) =>
      supplied ? takeSupplied(next, supplied.sequence, supplied.isError) : tryOnce(next, abort)
    const tried = yield* pass.isOver ? Effect.interrupt : pass.launch(work, given.idempotent ?? false)
    if (tried._tag === "Ended") return yield* resultOf(step, tried.body, tried.isError)
    if (tried._tag === "Stopped") return yield* pass.block
  }
})
