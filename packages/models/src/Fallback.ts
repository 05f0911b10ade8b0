import { Model, ModelRejected, ModelReplyLost, ModelUnavailable, PolicyViolation } from "@effect-swarm/core"
import { is, scheduleOf } from "@effect-swarm/core/internal"
import * as Arr from "effect/Array"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Schedule from "effect/Schedule"
import * as ScheduleDecision from "effect/ScheduleDecision"
import * as ScheduleIntervals from "effect/ScheduleIntervals"
import { dig } from "./Faults.ts"

type Outage = ModelUnavailable | ModelReplyLost | ModelRejected

const isOutage = (error: unknown): error is Outage =>
  is(error, ModelUnavailable) || is(error, ModelReplyLost) || (is(error, ModelRejected) && error.outOfCredit === true)

/** A model that one call may still try, and where its own retry schedule stands. */
interface Candidate {
  readonly model: Model.Model
  readonly place: number
  readonly retry: Schedule.Schedule<unknown, Model.ModelError>
  state: unknown
  notBefore: number
}

const earlier = new ModelUnavailable({ message: "An earlier try failed." })

/** Nothing, if the tries that failed before the task was parked were all that it had. */
const candidateOf = Effect.fnUntraced(function* (model: Model.Model, place: number, failures: number) {
  const retry = scheduleOf(model, Math.max(0, failures - 1)) ?? Schedule.stop
  const candidate: Candidate = { model, place, retry, state: retry.initial, notBefore: 0 }
  if (failures === 0) return [candidate]
  const [state, , decision] = yield* retry.step(yield* Clock.currentTimeMillis, earlier, retry.initial)
  return ScheduleDecision.isDone(decision) ? [] : [{ ...candidate, state }]
})

/** The same error, with what became of the other models. */
const naming = <E>(error: E, others: ReadonlyArray<string>, own: string): E => {
  if (others.length === 0 || !(error instanceof Error && "_tag" in error)) return error
  const message = `${own} The other models: ${others.join(" ")}`
  return Reflect.construct(error.constructor, [{ ...error, message }])
}

const accountOf = (model: Model.Model, error: unknown) => {
  const message = String(dig(error, "message"))
  return message.includes(model.id) ? message : `${model.id}: ${message}`
}

/**
 * Tries its models in order, and comes back to one only when its own `retry` allows and no earlier one is ready.
 * `coolsUntil` goes by their places in the list, as each layer connects them anew.
 */
export const fallbackOf = (
  models: readonly [Model.Model, ...Array<Model.Model>],
  cooldown: number,
  coolsUntil: Map<number, number>
): Model.Model => {
  const route = Effect.fnUntraced(function* <A, E>(
    call: (model: Model.Model) => Effect.Effect<A, E>,
    failuresOf: (model: Model.Model) => number = () => 0
  ) {
    const candidates = (count: typeof failuresOf) =>
      Effect.map(
        Effect.forEach(models, (model, place) => candidateOf(model, place, count(model))),
        Arr.flatten
      )
    const remaining = yield* candidates(failuresOf)
    const left = new Set(remaining.length > 0 ? remaining : yield* candidates(() => 0))
    const failures = new Map<Model.Model, E>()
    while (true) {
      const now = yield* Clock.currentTimeMillis
      const ready = [...left].filter(({ notBefore }) => notBefore <= now)
      // One that is cooling down is the last resort.
      const next = ready.find(({ place }) => (coolsUntil.get(place) ?? 0) <= now) ?? ready[0]
      if (next === undefined) {
        yield* Effect.sleep(Math.min(...[...left].map(({ notBefore }) => notBefore)) - now)
        continue
      }
      const { model, place } = next
      const outcome = yield* Effect.either(call(model))
      if (Either.isRight(outcome)) {
        coolsUntil.delete(place)
        return outcome.right
      }
      const error = outcome.left
      failures.delete(model)
      failures.set(model, error)
      if (isOutage(error)) {
        const failedAt = yield* Clock.currentTimeMillis
        coolsUntil.set(
          place,
          failedAt + Math.max(cooldown, error._tag === "ModelUnavailable" ? (error.retryAfter ?? 0) : 0)
        )
        const [state, , decision] = yield* next.retry.step(failedAt, error, next.state)
        if (ScheduleDecision.isDone(decision)) left.delete(next)
        else Object.assign(next, { state, notBefore: ScheduleIntervals.start(decision.intervals) })
      } else if (is(error, PolicyViolation)) left.delete(next)
      else left.clear()
      if (left.size > 0) continue
      // A model that the policy forbids is not why the call failed, unless they all are.
      const all = [...failures]
      const [by, last] = all.findLast(([, each]) => !is(each, PolicyViolation)) ?? [model, error]
      const others = all.filter(([each]) => each !== by).map(([each, failure]) => accountOf(each, failure))
      return yield* Effect.fail(naming(last, others, accountOf(by, last)))
    }
  })

  const [first] = models
  return {
    id: `fallback(${models.map(({ id }) => id).join(", ")})`,
    provider: first.provider,
    maxOutputTokens: first.maxOutputTokens,
    // Each try is priced as its own model. This one is for those who describe the fallback, and completes its manifest.
    price: first.price,
    get manifest() {
      return first.manifest
    },
    route,
    generate: (request) =>
      route((model) =>
        Model.generate(model, { ...request, maxOutputTokens: Math.min(request.maxOutputTokens, model.maxOutputTokens) })
      )
  }
}
