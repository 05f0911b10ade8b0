import { Json } from "@effect-swarm/core/internal"
import type { HttpServerRequest } from "@effect/platform/HttpServerRequest"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import type { Scope } from "effect/Scope"
import * as Stream from "effect/Stream"
import { type Failure, failure } from "../contract/Failures.ts"

const limit = 16 * 1024 * 1024

const tooLarge = (size: number) =>
  Effect.fail(
    failure(
      "BodyTooLarge",
      `The body has at least ${size.toLocaleString("en")} bytes, and the limit is 16 MiB. Send less, or a reference.`
    )
  )

const cutOff = failure("InvalidInput", "The body was cut off. Send it again.")

const bytesOf = Effect.fnUntraced(function* (request: HttpServerRequest) {
  const declared = Number(request.headers["content-length"])
  if (declared > limit) return yield* tooLarge(declared)
  if (request.source instanceof Request && request.source.body === null) return Buffer.alloc(0)
  const pull = yield* Stream.toPull(request.stream)
  const next = Effect.matchEffect(pull, {
    onSuccess: Effect.succeedSome,
    onFailure: (error) => (Option.isNone(error) ? Effect.succeedNone : Effect.fail(cutOff))
  })
  const parts: Array<Uint8Array> = []
  let size = 0
  for (let chunk = yield* next; Option.isSome(chunk); chunk = yield* next) {
    for (const part of chunk.value) {
      parts.push(part)
      size += part.length
    }
    if (size <= limit) continue
    // Hanging up on a client that is still sending would lose it the answer.
    yield* Effect.addFinalizer(() => Effect.ignore(Effect.timeout(Effect.interruptible(Effect.forever(pull)), 1000)))
    return yield* tooLarge(size)
  }
  return Buffer.concat(parts)
})

/** Room for a value at the engine's limit of 256, inside any request. Schemas recurse, and so need a limit. */
const depthLimit = 300

const isTooDeep = (json: string) => {
  for (let at = 0, depth = 0, inString = false; at < json.length; at++) {
    const character = json[at]
    if (character === "\\") at++
    else if (character === '"') inString = !inString
    else if (inString) continue
    else if (character === "]" || character === "}") depth--
    else if ((character === "[" || character === "{") && ++depth > depthLimit) return true
  }
  return false
}

const tooDeep = failure("InvalidInput", "The body is nested too deep. A value may be nested 256 deep.")

const isInexact = (error: unknown): error is Json.InexactNumber => Predicate.isTagged(error, "InexactNumber")

const utf8 = new TextDecoder("utf-8", { fatal: true })

/** A request's JSON text, within the limits and with no number that would lose digits. No body counts as `{}`. */
export const read = Effect.fnUntraced(function* (request: HttpServerRequest): Effect.fn.Return<string, Failure, Scope> {
  const bytes = yield* Effect.interruptible(bytesOf(request))
  if (bytes.length === 0) return "{}"
  if (!/^application\/json\s*(;|$)/i.test(request.headers["content-type"] ?? ""))
    return yield* Effect.fail(failure("NotJson", "Send the body as JSON, with Content-Type: application/json."))
  const text = yield* Effect.try({
    try: () => utf8.decode(bytes),
    catch: () => failure("InvalidInput", "The body is not UTF-8.")
  })
  if (isTooDeep(text)) return yield* Effect.fail(tooDeep)
  // The router reads it with `JSON.parse`, which would round.
  yield* Effect.try({
    try: () => Json.parse(text),
    catch: (error) =>
      failure("InvalidInput", isInexact(error) ? error.message : `The body is not JSON (${String(error)}).`)
  })
  return text
})
