import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Random from "effect/Random"
import type { Attempt } from "../domain/Attempt.ts"
import type { Move } from "../domain/Command.ts"
import { BudgetExceeded, type TaskError, TaskTimeout, toTaskError, withCleanUpFault } from "../domain/TaskErrors.ts"
import * as Time from "../domain/Time.ts"
import type { AnyBinding } from "./Bindings.ts"
import * as Planner from "./Planner.ts"
import { Halt, type Session } from "./Session.ts"

/** Trying again would only meet the same answer. */
const hopeless = ["ModelRefusal", "BudgetExceeded", "PriceUnknown", "PolicyViolation"]

const isRetried = (rule: NonNullable<AnyBinding["retry"]>["while"], error: TaskError) => {
  if (typeof rule === "function") return rule(error)
  return rule ? rule.includes(error._tag) : !hopeless.includes(error._tag)
}

/** The move that tries the task again, if its `retry` allows one. It throws what a `while` function throws. */
const retryOf = (
  { failures, plan }: Attempt,
  binding: AnyBinding,
  error: TaskError,
  random: number
): Move | undefined => {
  const retry = { ...binding.retry, ...plan.retry }
  if (failures + 1 >= (retry.attempts ?? 1) || !isRetried(retry.while, error)) return undefined
  const first = Time.millis(retry.delay ?? 500)
  const most = retry.maxDelay === undefined ? Math.max(first, 60_000) : Time.millis(retry.maxDelay)
  const delay = first === 0 ? 0 : Math.min(first * (retry.factor ?? 2) ** failures, most)
  return { _tag: "Retry", error, delay: Math.round(delay * (1 - random / 5)), fresh: retry.fresh ?? false }
}

const finalFailure = (session: Session, { onFailure }: AnyBinding, input: unknown, error: TaskError) =>
  Effect.gen(function* () {
    const { attempt, bench, port } = session
    const failed = (reason: TaskError): Move => ({ _tag: "Fail", error: reason, cleanUp: [] })
    // A call in doubt holds the task for a person, so this failure is not final.
    if (!onFailure || session.inDoubt.size > 0) return failed(error)
    const { timeout } = attempt.plan
    const requests = yield* Effect.either(
      port.abort.within(
        timeout === undefined ? undefined : Time.millis(timeout),
        () => new TaskTimeout({ message: "It ran longer than the task's timeout." }),
        (abort) =>
          session.handle("onFailure", abort, { input }, (context) => onFailure(structuredClone(error), context))
      )
    )
    if (Either.isLeft(requests)) return failed(withCleanUpFault(error, toTaskError(requests.left).message))
    const { faults, tasks } = Planner.planAll(bench, requests.right ?? [], attempt.taskId)
    if (faults.length > 0) return failed(withCleanUpFault(error, faults.join(" ")))
    return { _tag: "Fail", error, cleanUp: tasks } satisfies Move
  })

/** What an attempt that did not complete tells its run. */
export const moveFor = (session: Session, binding: AnyBinding, input: unknown, failure: unknown): Effect.Effect<Move> =>
  Effect.gen(function* () {
    if (failure instanceof Halt) return failure.move
    const { attempt } = session
    const error = toTaskError(failure)
    // Going on runs a reducer again from its top, which only a safe one allows.
    const canGoOn = "agent" in attempt.plan || attempt.plan.replay === "safe"
    if (failure instanceof BudgetExceeded && failure.budget !== "cohort" && attempt.onBudget === "suspend" && canGoOn)
      return { _tag: "Suspend", error }
    const random = yield* Random.next
    const retry = Either.try(() => retryOf(attempt, binding, error, random))
    if (Either.isRight(retry)) return retry.right ?? (yield* finalFailure(session, binding, input, error))
    const message = `${error.message} (It was not retried, because retry.while threw: ${toTaskError(retry.left).message})`
    return yield* finalFailure(session, binding, input, { ...error, message })
  })
