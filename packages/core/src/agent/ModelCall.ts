import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Struct from "effect/Struct"
import { type AssistantMessage, callsOf } from "../domain/Message.ts"
import type { ModelError } from "../domain/ModelErrors.ts"
import { addressOf, generate, type Model, type Reply, type Request } from "../ports/Model.ts"
import type { Abort } from "../runtime/Abort.ts"
import type { Call } from "../runtime/Calls.ts"
import { errorOf, refusalOf, report } from "../runtime/Execution.ts"
import { admit, keyed, limited } from "../runtime/RateLimits.ts"
import { formatCount } from "../text/Format.ts"
import * as Codec from "../values/Codec.ts"
import * as Value from "../values/Value.ts"
import { type Bill, billOf, billOfFailure, quoteOf } from "./Costs.ts"
import { checkReply } from "./ModelChecks.ts"
import * as ModelSpan from "./ModelSpan.ts"
import type { Output } from "./Output.ts"
import type { Thread } from "./Thread.ts"

/** One request to a model, and what the engine must know about it. */
export interface ModelCall {
  readonly model: Model
  readonly request: Request
  readonly inputTokens: number
  /** Whether the request holds less than the whole conversation. */
  readonly trimmed: boolean
  /** Whether the tools were taken away because the steps ran out. */
  readonly forced: boolean
  readonly abort: Abort
  /** Whether each task of the binding begins with a call of this model. */
  readonly isCommon: boolean
  readonly outputOf: (message: AssistantMessage, finish: Reply["finish"]) => Output | undefined
}

const defaultMinOutputTokens = 256

/**
 * Reserves the call, with its output limit lowered to what its budgets have left, though not below `least`. A lowered
 * call takes all that is left, so it waits for the calls in flight, and is lowered again by what they cost.
 */
const reserve = Effect.fnUntraced(function* (thread: Thread, call: ModelCall, least: number, permit: Call) {
  const { inputTokens, model, request, trimmed } = call
  const quote = yield* quoteOf(model, inputTokens)
  let limit = request.maxOutputTokens
  while (true) {
    const event = {
      type: "model.called",
      ...thread.address,
      model: model.id,
      estimate: quote.estimate(limit),
      unpriced: quote.isPriced ? undefined : true,
      trimmed: trimmed || undefined,
      budgets: thread.budgets
    } as const
    const reply = yield* admit(thread.execution, permit, { _tag: "Admit", draft: { event }, mayPark: thread.mayPark() })
    if (reply._tag !== "OverBudget" || limit <= least) return { reply, limit }
    limit = Math.max(least, limit - quote.tokensFor(reply.excess))
  }
})

/** Providers repeat their call ids, so each call gets one that is unique across runs, short enough, and sorts in call order. */
const withOwnIds = (thread: Thread, model: Model, reply: Reply, call: number): AssistantMessage => {
  const prefix = `call_${thread.execution.attempt.run.uid.slice(0, 20)}_${call.toString(36)}_`
  const content = reply.content.map((part, index) =>
    part.type === "tool-call" ? { ...part, id: prefix + index.toString(36).padStart(3, "0") } : part
  )
  return { role: "assistant", provider: model.provider, content }
}

const cutOffAt = (limit: number) =>
  `The reply was cut off at ${formatCount(limit)} tokens, which was all that the budget had left.`

/** Sends a reserved call, and says whether it was answered. One that a lowered `limit` cut off was not. */
const send = (thread: Thread, given: ModelCall, call: number, limit: number, permit: Call) => {
  const [{ execution }, { forced, model, outputOf, request }] = [thread, given]
  const address = { ...thread.address, call }
  const isLowered = limit < request.maxOutputTokens
  const sent = isLowered ? { ...request, maxOutputTokens: limit } : request
  const end = (error: { readonly _tag: string; readonly message: string }, bill: Bill) => {
    permit.tokens = bill.cost?.tokens
    if (error._tag !== "ContextOverflow" && error._tag !== "BudgetExceeded")
      thread.failed = [...thread.failed, model.id]
    return Effect.zipRight(
      ModelSpan.noteUsage(execution, bill.usage),
      report(execution, { event: { type: "model.failed", ...address, error, ...bill } })
    )
  }
  const failed = (error: unknown, bill: Bill) => end(Struct.pick(errorOf(execution, error), "_tag", "message"), bill)

  const store = (reply: Reply) =>
    Effect.gen(function* () {
      const bill = yield* billOf(model, reply ?? {})
      const checked = Either.flatMap(checkReply(model, reply), () => {
        const message = withOwnIds(thread, model, reply, call)
        const isAnswer = callsOf(message).length === 0 && reply.finish !== "paused"
        return Codec.attempt(() => {
          const { text } = Value.encode(message, "The model's reply")
          const output = isAnswer ? outputOf(message, reply.finish) : undefined
          const stored = output?.hasDefaults ? { ...message, output: output.given } : message
          return {
            message,
            stored,
            body: stored === message ? text : Value.encodeWhole(stored, "reply"),
            final: output && true
          }
        })
      })
      if (Either.isLeft(checked)) return yield* Effect.zipRight(failed(checked.left, bill), checked.left)
      const { body, final, message, stored } = checked.right
      const { finish } = reply
      yield* ModelSpan.noteReply(execution, message, finish)
      if (isLowered && finish === "length")
        return yield* Effect.as(end({ _tag: "BudgetExceeded", message: cutOffAt(limit) }, bill), false)
      yield* report(execution, {
        event: { type: "model.replied", ...address, finish, final, forced: forced || undefined, ...bill },
        body
      })
      yield* ModelSpan.noteUsage(execution, bill.usage)
      permit.tokens = bill.cost?.tokens
      thread.failed = []
      thread.addReply(stored, finish, body.length)
      return true
    })

  const reportFailure = (cause: Cause.Cause<ModelError>) =>
    Either.match(Cause.failureOrCause(cause), {
      onLeft: (error) => Effect.flatMap(billOfFailure(model, error), (bill) => failed(error, bill)),
      onRight: () => failed(Cause.isDie(cause) ? Cause.squash(cause) : new Error("The call was interrupted."), {})
    })

  // A reply that has arrived is paid for, so nothing may come between it and its report.
  return Effect.uninterruptibleMask((restore) =>
    Effect.matchCauseEffect(restore(generate(model, sent)), {
      onFailure: (cause) => Effect.zipRight(reportFailure(cause), Effect.failCause(cause)),
      onSuccess: store
    })
  ).pipe(ModelSpan.inSpan(execution, model, sent))
}

/** Reserves and sends a call. It gives the limit at which a budget cut the reply off, if one did. */
const tryCall = Effect.fnUntraced(function* (thread: Thread, call: ModelCall, cutAt: number | undefined, permit: Call) {
  const least = cutAt === undefined ? (call.model.minOutputTokens ?? defaultMinOutputTokens) : cutAt + 1
  const { limit, reply } = yield* reserve(thread, call, least, permit)
  if (reply._tag === "Messages") return void (yield* thread.hear(reply))
  if (reply._tag === "OverBudget" && cutAt !== undefined)
    return yield* refusalOf({ ...reply, message: `${cutOffAt(cutAt)} ${reply.message}` })
  if (reply._tag !== "Admitted") return yield* refusalOf(reply)
  return (yield* send(thread, call, reply.sequence, limit, permit)) ? undefined : limit
})

const limitOf = ({ execution }: Thread, model: Model) =>
  model.rateLimit
    ? Effect.flatMap(addressOf(model), (address) => {
        const own = address === undefined ? `model:${model.id}` : `model:${model.id}@${address}`
        return keyed(execution, model.rateLimit, own, { scope: execution.attempt.run.scope })
      })
    : Effect.succeed(undefined)

/** Makes a call once its limits let it. A reply that was cut off is asked for again if there is more room by now. */
export const callModel = (thread: Thread, call: ModelCall, cutAt?: number): Effect.Effect<void, unknown> => {
  const { abort, inputTokens, isCommon, model, request } = call
  const terms = { tokens: inputTokens + request.maxOutputTokens, mayPark: thread.mayPark, abort }
  const once = Effect.flatMap(limitOf(thread, model), (limit) => {
    const { execution, failed, id } = thread
    const notes = { ...(isCommon && { isCommon }), ...(failed.length > 0 && { failed, thread: id }) }
    return limited(execution, { ...terms, owner: `${id ?? ""} ${model.id}`, limit, notes }, (permit) =>
      tryCall(thread, call, cutAt, permit)
    )
  })
  return Effect.flatMap(once, (limit) => (limit === undefined ? Effect.void : callModel(thread, call, limit)))
}
