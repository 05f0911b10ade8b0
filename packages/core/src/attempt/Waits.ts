import type { DurationInput } from "effect/Duration"
import * as Effect from "effect/Effect"
import { receiveOptions, sleepTime } from "../definition/Checks.ts"
import type { ReceiveOptions } from "../definition/StepTypes.ts"
import { kindOf } from "../domain/Step.ts"
import { ReceiveTimeout } from "../domain/TaskErrors.ts"
import * as Time from "../domain/Time.ts"
import { quote } from "../text/Format.ts"
import * as Codec from "../values/Codec.ts"
import { validated } from "../values/Validation.ts"
import type { Pass } from "./Pass.ts"

interface Terms {
  readonly topic?: string | undefined
  readonly until?: number | undefined
  readonly after?: number | undefined
  readonly isTimer?: true
}

/** A wait that is on record keeps the terms that it began with. */
export const wait = Effect.fnUntraced(function* (pass: Pass, name: string, { after, ...terms }: Terms) {
  const { execution, owner } = pass
  const { found, stepId } = yield* validated(() => pass.claim(name, kindOf(terms)))
  if (!found || found._tag === "Forgotten") {
    const { taskId } = execution.attempt
    const event = { type: "wait.started", taskId, stepId, name, owner: owner.toolCallId, ...terms } as const
    pass.journaled()
    yield* execution.port.post({ _tag: "Wait", draft: { event }, after })
  }
  return yield* pass.outcomeOf(stepId)
})

export const sleep = Effect.fnUntraced(function* (pass: Pass, name: string, time: DurationInput | Date) {
  yield* validated(() => sleepTime(time, name))
  yield* wait(pass, name, time instanceof Date ? { until: time.getTime() } : { after: Time.millis(time) })
})

export const receive = Effect.fnUntraced(function* (pass: Pass, name: string, options: ReceiveOptions = {}) {
  yield* validated(() => receiveOptions(options, name))
  const after = options.timeout === undefined ? undefined : Time.millis(options.timeout)
  const { body, outcome } = yield* wait(pass, name, { topic: options.topic ?? name, after })
  const { startedAt, topic = name, until = startedAt } = outcome
  if (body === undefined) {
    const message = `No value came for the topic ${quote(topic)} within ${Time.show(until - startedAt)}.`
    return yield* new ReceiveTimeout({ topic, message })
  }
  return yield* Codec.attempt(() => Codec.decode(options.schema, body, `The value sent to ${quote(topic)}`))
})
