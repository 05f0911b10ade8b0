import type { DurationInput } from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Random from "effect/Random"
import * as Schedule from "effect/Schedule"
import * as ScheduleDecision from "effect/ScheduleDecision"
import * as Schema from "effect/Schema"
import { type ModelError, ModelReplyLost } from "../domain/ModelErrors.ts"
import { retryFields } from "../domain/Task.ts"
import * as Time from "../domain/Time.ts"

/** Retries `ModelUnavailable` and `ModelReplyLost` after about `delay * factor ** retries`, or as late as the provider asks. */
export interface Backoff {
  /** Includes the first. Defaults to 6. */
  readonly attempts?: number | undefined
  /** Defaults to a second. */
  readonly delay?: DurationInput | undefined
  /** Defaults to 2. */
  readonly factor?: number | undefined
  /** Defaults to a minute, or to `delay` if that is longer. An error's `retryAfter` may pass it. */
  readonly maxDelay?: DurationInput | undefined
}

/** When a model's failed call is tried again. A `Schedule` decides for every error. */
export type Retry = Backoff | Schedule.Schedule<unknown, ModelError>

/** A reply past a limit. Its cost is unknown, as for any lost reply, but asking again would only pay for another. */
export class EndlessReply extends ModelReplyLost {}

const decodeBackoff = Schema.decodeUnknownEither(Schema.Struct(retryFields(Time.Input)).omit("fresh"), {
  onExcessProperty: "error"
})

export const isRetry = (value: unknown): value is Retry =>
  Schedule.isSchedule(value) || Either.isRight(decodeBackoff(value))

/** What `isRetry` takes, in words. */
export const retryForms =
  '{ attempts?, delay?, factor?, maxDelay? }, with whole attempts and a factor of at least 1 and durations such as "2 seconds", or a Schedule'

/** The longest `retryAfter` that is waited out, in milliseconds. */
export const longestAskedWait = 300_000

const askedWait = (error: ModelError) => (error._tag === "ModelUnavailable" ? (error.retryAfter ?? 0) : 0)

const mayPass = (error: ModelError) =>
  (error._tag === "ModelUnavailable" || error._tag === "ModelReplyLost") &&
  !(error instanceof EndlessReply) &&
  askedWait(error) <= longestAskedWait

const backoff = ({ attempts = 6, delay = 1000, factor = 2, maxDelay }: Backoff) => {
  const first = Time.millis(delay)
  const most = maxDelay === undefined ? Math.max(first, 60_000) : Time.millis(maxDelay)
  return Schedule.identity<ModelError>().pipe(
    Schedule.whileInput(mayPass),
    Schedule.intersect(Schedule.recurs(attempts - 1)),
    Schedule.addDelayEffect(([error, retries]) =>
      Effect.map(Random.next, (chance) => {
        const step = first === 0 ? 0 : Math.min(first * factor ** retries, most)
        const [soonest, latest] = [step * 0.75, Math.min(step * 1.25, most)]
        return Math.max(soonest, askedWait(error)) + (latest - soonest) * chance
      })
    )
  )
}

const isSchedule = (retry: Retry): retry is Exclude<Retry, Backoff> => Schedule.isSchedule(retry)

/** Takes its first error for that many earlier ones too, whose waits are over. */
const after = (retry: Exclude<Retry, Backoff>, failures: number): Exclude<Retry, Backoff> =>
  Schedule.makeWithState({ state: retry.initial, owed: failures }, (now, error: ModelError, { owed, state }) =>
    Effect.gen(function* () {
      let step = yield* retry.step(now, error, state)
      for (let left = owed; left > 0 && !ScheduleDecision.isDone(step[2]); left--)
        step = yield* retry.step(now, error, step[0])
      return [{ state: step[0], owed: 0 }, step[1], step[2]] as const
    })
  )

/** A model's `retry` as a Schedule, from after some failures. Without one, it is never tried again. */
export const scheduleOf = (
  { retry }: { readonly retry?: Retry | undefined },
  failures = 0
): Schedule.Schedule<unknown, ModelError> | undefined => {
  const whole = retry && (isSchedule(retry) ? retry : backoff(retry))
  return whole && failures > 0 ? after(whole, failures) : whole
}
