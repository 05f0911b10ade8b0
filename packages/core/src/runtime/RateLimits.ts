// Running a binding's work, a tool call or a model call under its `rateLimit`.
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Exit from "effect/Exit"
import * as FiberRef from "effect/FiberRef"
import * as Predicate from "effect/Predicate"
import type { AnyBinding } from "../definition/Bindings.ts"
import { ModelUnavailable } from "../domain/ModelErrors.ts"
import type { Need } from "../domain/Permit.ts"
import { keyLength, needOf, type RateLimit } from "../domain/RateLimit.ts"
import { InvalidInput } from "../domain/RunErrors.ts"
import { RateLimited } from "../domain/TaskErrors.ts"
import { longestAskedWait } from "../ports/Retries.ts"
import { formatCount } from "../text/Format.ts"
import { hash } from "../text/Hash.ts"
import { is } from "../values/Thrown.ts"
import { Call, callsOf, type Keyed } from "./Calls.ts"
import { errorOf, type Execution, Halt, refusalOf } from "./Execution.ts"
import { acquire, type Patience, regain } from "./PermitWaits.ts"

const enclosingCall = FiberRef.unsafeMake<Call | undefined>(undefined)

const shortened = (key: string) => (key.length > keyLength ? `${key.slice(0, 200)}…${hash(key)}` : key)

/** `own` is the key of a limit that names none. */
export const keyed = <Subject>(
  execution: Execution,
  limit: RateLimit<Subject> | undefined,
  own: string,
  subject: Subject
): Either.Either<Keyed | undefined, InvalidInput> => {
  if (!limit) return Either.right(undefined)
  const { key: given = shortened(own), ...rest } = limit
  const faulty = (why: string) => new InvalidInput({ message: `The key function of its rateLimit ${why}` })
  const called = Either.try({
    try: (): unknown => (typeof given === "string" ? given : given(subject)),
    catch: (thrown) => faulty(`threw: ${errorOf(execution, thrown).message}`)
  })
  return Either.flatMap(called, (key) => {
    if (Predicate.isPromise(key)) key.catch(() => {})
    return typeof key === "string" && key !== "" && key.length <= keyLength
      ? Either.right({ ...rest, key })
      : Either.left(faulty(`must give a string of 1 to ${formatCount(keyLength)} characters, and not be async.`))
  })
}

export const limitOfBinding = (execution: Execution, { rateLimit }: AnyBinding, name: string, input: unknown) =>
  keyed(execution, rateLimit, `binding:${execution.definition.name}/${name}`, {
    scope: execution.attempt.run.scope,
    input
  })

export interface Terms extends Patience {
  readonly limit: Keyed | undefined
  /** For a model call, its estimate. */
  readonly tokens?: number | undefined
  /** It goes on after a wait, and so counts toward no rate again. */
  readonly isCounted?: boolean | undefined
  /** It is an agent that a handler runs. */
  readonly isNested?: boolean | undefined
}

/** The tokens of a binding's or a tool's limit are those of the model calls within it, and have a key of their own. */
const tokensAround = (call: Call, tokens: number) => {
  const needs = new Map<string, Need | undefined>()
  for (const { key, per, tokens: limit } of call.enclosing.flatMap((each) => each.limit ?? []))
    needs.set(key, needOf(`tokens:${key}`, { per, tokens: limit }, tokens) ?? needs.get(key))
  return [...needs.values()]
}

const needsOf = (call: Call, { isCounted, limit, tokens }: Terms) => {
  const isReused = call.enclosing.some((each) => each.limit?.concurrency && each.limit.key === limit?.key)
  const left = limit && {
    ...limit,
    ...(isReused && { concurrency: undefined }),
    ...(isCounted && { requests: undefined })
  }
  const own = left && needOf(left.key, left, tokens)
  const around = tokens === undefined ? [] : tokensAround(call, tokens)
  const needs = [own, ...around.filter((need) => need?.key !== own?.key)].filter((need) => need !== undefined)
  return { needs, isReused }
}

/** How long the service behind a limit has asked to be left alone. A model's answer is about its own limit alone. */
const askedWait = (failure: unknown, { tokens }: Terms) => {
  const isOwn = tokens === undefined ? is(failure, RateLimited) : is(failure, ModelUnavailable)
  const asked = isOwn && Predicate.hasProperty(failure, "retryAfter") ? Number(failure.retryAfter) : 0
  return asked > 0 ? Math.min(Math.ceil(asked), longestAskedWait) : undefined
}

/** `work` says whether it was let start, and what it used, on the call that it is given. */
export const limited = <A>(
  execution: Execution,
  terms: Terms,
  work: (call: Call) => Effect.Effect<A, unknown>
): Effect.Effect<A, unknown> =>
  Effect.flatMap(FiberRef.get(enclosingCall), (enclosing) => {
    const calls = callsOf(execution)
    const parent = enclosing ?? calls.root
    const call = new Call(parent, terms.limit)
    const { isReused, needs } = needsOf(call, terms)
    call.needs = needs
    // The ticket that a task is parked with could not tell the two uses of one key apart.
    const patience = isReused ? { ...terms, mayPark: () => false } : terms
    const within = Effect.suspend(() => Effect.locally(work(call), enclosingCall, call))
    const run = Effect.suspend(() => {
      parent.children.add(call)
      return call.isHeldUp ? Effect.zipRight(acquire(execution, call, patience), within) : within
    })
    return Effect.onExit(run, (exit) => {
      parent.children.delete(call)
      const [key, failure] = [terms.limit?.key, Exit.isFailure(exit) ? Cause.squash(exit.cause) : call.failure]
      const millis = askedWait(failure, terms)
      const held = key !== undefined && millis ? execution.port.post({ _tag: "HoldBack", key, millis }) : Effect.void
      const back = terms.isNested && !(failure instanceof Halt) ? regain(execution, parent, terms.abort) : Effect.void
      return Effect.all([held, calls.giveBack(call), calls.settle, back], { discard: true })
    })
  })

/** The same for the work of a binding, which no admission of a call stands before. */
export const limitedWork = <A>(
  execution: Execution,
  terms: Terms,
  work: Effect.Effect<A, unknown>
): Effect.Effect<A, unknown> =>
  limited(execution, terms, (call) => {
    const { isNested = false } = terms
    if (isNested && call.ticket === undefined) return work
    return Effect.flatMap(execution.port.ask({ _tag: "Begin", ticket: call.ticket, isNested }), (reply) => {
      call.isUsed = reply._tag === "Admitted"
      return call.isUsed ? work : refusalOf(reply)
    })
  })
