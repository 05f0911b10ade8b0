import { ModelRejected, ModelReplyLost, ModelUnavailable } from "@effect-swarm/core"
import { describe, expect, it } from "@effect/vitest"
import { Clock, Deferred, Effect, Fiber, Option, Queue, Random, TestClock } from "effect"
import { inspect } from "node:util"
import * as T from "./support.ts"

const { ask, events, json, KEY, modelAt, ok, opening, serve } = T
const streaming = { onText() {} }

const failure = (provider, answer, request = {}) =>
  Effect.flatMap(serve(answer), (server) => Effect.flip(modelAt(provider, server.url).generate(ask(request))))

/** An error in each provider's format. */
const problem = (provider, status, message, code = "error") =>
  ({
    anthropic: { type: "error", error: { type: code, message } },
    google: { error: { code: status, message, status: code } },
    openrouter: { error: { code: status, message } }
  })[provider] ?? { error: { message, type: code, code } }

describe.each(Object.keys(T.providers))("%s", (provider) => {
  it.scopedLive("statuses become tags, and an echoed key is in none of the errors", () =>
    Effect.gen(function* () {
      const tags = { 400: "ModelRejected", 401: "ModelUnauthorized", 403: "ModelUnauthorized", 404: "ModelRejected" }
      for (const status of [400, 401, 403, 404, 429, 500, 529]) {
        for (const request of [{}, streaming]) {
          const body = problem(provider, status, `Nope: ${KEY} ${encodeURIComponent(KEY)}\u001b[2J`)
          const error = yield* failure(provider, json(body, status), request)
          expect(error._tag).toBe(tags[status] ?? "ModelUnavailable")
          expect(error.message).toContain(`${status} (Nope: [redacted] [redacted] [2J)`)
          expect(inspect(error, { depth: 9, showHidden: true }) + JSON.stringify(error)).not.toMatch(/planted|Be brief/)
        }
      }
    })
  )

  it.scopedLive("a reset, garbled data or a stream that ends early is a lost reply", () =>
    Effect.gen(function* () {
      const errors = [
        yield* failure(provider, (response) => response.destroy()),
        yield* failure(provider, (response) => response.end(`<html>${KEY}`)),
        yield* failure(provider, events(opening[provider]), streaming),
        yield* failure(
          provider,
          events(opening[provider], (response) => response.destroy()),
          streaming
        ),
        yield* failure(
          provider,
          events(opening[provider], (response) => response.end(`data: {${KEY}\n\n`)),
          streaming
        )
      ]
      expect(errors.map((error) => error._tag)).toEqual(Array(5).fill("ModelReplyLost"))
      expect(inspect(errors)).not.toContain("planted")
    })
  )

  it.scopedLive("interrupting a call closes its connection, before or during a stream", () =>
    Effect.gen(function* () {
      const silent = yield* serve(() => {})
      const waiting = yield* Effect.fork(modelAt(provider, silent.url).generate(ask()))
      yield* silent.arrived
      yield* Fiber.interrupt(waiting)
      yield* silent.closed

      const slow = yield* serve(events(opening[provider], () => {}))
      const heard = yield* Deferred.make()
      const onText = (piece) => Deferred.unsafeDone(heard, Effect.succeed(piece))
      const reading = yield* Effect.fork(modelAt(provider, slow.url).generate(ask({ onText })))
      expect(yield* heard).toBe("Hel")
      yield* Fiber.interrupt(reading)
      yield* slow.closed
    })
  )

  it.scoped.each([{}, streaming])("silence times out and closes the connection (%#)", (request) =>
    Effect.gen(function* () {
      const server = yield* serve(request === streaming ? events(opening[provider], () => {}) : () => {})
      const model = modelAt(provider, server.url, { silenceTimeout: "30 seconds" })
      const fiber = yield* Effect.fork(Effect.flip(model.generate(ask(request))))
      yield* server.arrived
      while (Option.isNone(yield* Fiber.poll(fiber))) yield* TestClock.adjust("30 seconds")
      expect(yield* Fiber.join(fiber)).toMatchObject({
        _tag: "ModelReplyLost",
        message: expect.stringContaining("30s")
      })
      yield* server.closed
    })
  )
})

it.scoped("a stream may outlast the silence timeout while pieces keep coming", () =>
  Effect.gen(function* () {
    let open
    const server = yield* serve(events(opening["openai-compatible"], (response) => (open = response)))
    const pieces = yield* Queue.unbounded()
    const model = modelAt("openai-compatible", server.url, { silenceTimeout: "30 seconds" })
    const fiber = yield* Effect.fork(model.generate(ask({ onText: (piece) => pieces.unsafeOffer(piece) })))
    for (const content of ["l", "o", "!"]) {
      yield* pieces.take
      yield* TestClock.adjust("20 seconds")
      open.write(T.frame(T.chatChunk({ content })))
    }
    open.end(T.frame(T.chatChunk({}, "stop")))
    expect((yield* Fiber.join(fiber)).content).toEqual([T.text("Hello!")])
  })
)

it.scopedLive.each([
  ["anthropic", 400, "prompt is too long: 209353 tokens > 200000 maximum", "ContextOverflow"],
  ["anthropic", 413, "Request exceeds the maximum allowed number of bytes.", "ContextOverflow"],
  ["openai", 400, "Your input exceeds the context window of this model.", "ContextOverflow"],
  ["google", 400, "The input token count (1200000) exceeds the maximum number of tokens allowed", "ContextOverflow"],
  ["openrouter", 400, "This endpoint's maximum context length is 8192 tokens.", "ContextOverflow"],
  ["openai-compatible", 400, "the request exceeds the available context size", "ContextOverflow"],
  ["openai-compatible", 400, "the model is loaded with context length of only 7866 tokens", "ContextOverflow"],
  ["google", 400, "API key not valid. Please pass a valid API key.", "ModelUnauthorized"],
  ["openai", 429, "You exceeded your current quota.", "ModelRejected", "insufficient_quota"],
  ["openrouter", 402, "Insufficient credits", "ModelRejected"],
  ["openrouter", 403, "This model requires moderation, and your input was flagged", "ModelRefusal"]
])("%s's %i, %s, is %s", ([provider, status, message, tag, code]) =>
  Effect.gen(function* () {
    expect((yield* failure(provider, json(problem(provider, status, message, code), status)))._tag).toBe(tag)
  })
)

it.scopedLive("a refusal has its own tag, and keeps what it cost", () =>
  Effect.gen(function* () {
    const refusals = {
      anthropic: T.claude([], "refusal"),
      openai: T.responses([T.said({ type: "refusal", refusal: "No." })]),
      google: T.gemini([], "SAFETY"),
      openrouter: T.chat({ content: null, refusal: "No." }),
      "openai-compatible": T.chat({ content: "" }, "content_filter")
    }
    for (const [provider, answer] of Object.entries(refusals)) {
      const usage = { inputTokens: 10, outputTokens: 5 }
      expect(yield* failure(provider, answer)).toMatchObject({ _tag: "ModelRefusal", usage })
    }
  })
)

it.scopedLive("an error inside a 200 is free only if it came before any output", () =>
  Effect.gen(function* () {
    const overloaded = problem("anthropic", 529, "Overloaded", "overloaded_error")
    const limited = problem("openrouter", 429, "Slow down")
    const tool_calls = [{ index: 0, id: "a", type: "function", function: { name: "weather", arguments: "{}" } }]
    const begun = [{ ...tool_calls[0], function: { name: "weather", arguments: '{"ci' } }]
    const errors = [
      yield* failure("anthropic", events([overloaded]), streaming),
      yield* failure("openrouter", json(limited)),
      yield* failure("openrouter", json(problem("openrouter", 502, "The host failed"))),
      yield* failure("anthropic", events([...opening.anthropic, overloaded]), streaming),
      yield* failure("openrouter", events([...opening.openrouter, limited]), streaming),
      yield* failure("openrouter", events([T.chatChunk({ tool_calls: begun }), limited]), streaming),
      yield* failure("openrouter", events([T.chatChunk({ tool_calls })]), streaming)
    ]
    expect(errors.map((error) => error._tag)).toEqual([
      ...Array(3).fill("ModelUnavailable"),
      ...Array(4).fill("ModelReplyLost")
    ])
  })
)

it.live("a server that has stopped is unavailable", () =>
  Effect.gen(function* () {
    const { url } = yield* Effect.scoped(serve(ok.openai))
    const error = yield* Effect.flip(modelAt("openai", url).generate(ask()))
    expect(error).toMatchObject({ _tag: "ModelUnavailable", message: expect.stringContaining("ECONNREFUSED") })
  })
)

it.scopedLive("a redirect is not followed, so the key stays where it was sent", () =>
  Effect.gen(function* () {
    const other = yield* serve(ok.anthropic)
    const error = yield* failure("anthropic", json({}, 307, { location: `${other.url}/v1/messages` }))
    expect(error._tag).toBe("ModelRejected")
    expect(other.requests).toEqual([])
  })
)

it.scoped("the wait that a provider asks for is read in each of its forms", () =>
  Effect.gen(function* () {
    const wait = (headers, provider = "openai", body = {}) =>
      Effect.map(failure(provider, json(body, 429, headers)), (error) => error.retryAfter)
    const details = [{ "@type": "type.googleapis.com/google.rpc.RetryInfo", retryDelay: "34s" }]
    expect(yield* wait({ "retry-after": "7" })).toBe(7000)
    expect(yield* wait({ "retry-after": "7", "retry-after-ms": "6500" })).toBe(6500)
    expect(yield* wait({ "retry-after": new Date(90_000).toUTCString() })).toBe(90_000)
    expect(yield* wait({}, "google", { error: { code: 429, message: "Quota", status: "X", details } })).toBe(34_000)
    expect(yield* wait({ "retry-after": "soon" })).toBeUndefined()
  })
)

describe("the retry schedule", () => {
  const gapsFor = (error, options = {}) =>
    Effect.gen(function* () {
      const { retry } = modelAt("openai", "http://127.0.0.1", options)
      const times = []
      const failing = Effect.flatMap(Clock.currentTimeMillis, (now) => (times.push(now), Effect.fail(error)))
      const fiber = yield* Effect.fork(Effect.flip(Effect.retry(failing, retry)))
      yield* TestClock.adjust("1 hour")
      yield* Fiber.join(fiber)
      return times.slice(1).map((time, index) => time - times[index])
    }).pipe(Effect.withRandom(Random.make(1)))

  it.effect("backs off five times for an outage or a lost reply", () =>
    Effect.gen(function* () {
      for (const error of [new ModelUnavailable({ message: "" }), new ModelReplyLost({ message: "" })]) {
        expect((yield* gapsFor(error)).map((gap) => Math.round(Math.log2(gap / 1000)) + 1)).toEqual([1, 2, 3, 4, 5])
      }
    })
  )

  it.effect("follows a plain retry, and passes maxDelay only when asked to", () =>
    Effect.gen(function* () {
      const retry = { attempts: 5, delay: 100, factor: 10, maxDelay: "10 seconds" }
      const gaps = yield* gapsFor(new ModelReplyLost({ message: "" }), { retry })
      expect(gaps.map((gap) => Math.round(Math.log10(gap)))).toEqual([2, 3, 4, 4])
      expect(Math.max(...gaps)).toBeLessThanOrEqual(10_000)
      const asked = yield* gapsFor(new ModelUnavailable({ message: "", retryAfter: 40_000 }), { retry })
      expect(asked.map((gap) => gap >= 40_000)).toEqual(Array(4).fill(true))
    })
  )

  it.effect("never comes back sooner than asked, and gives up on what waiting won't mend", () =>
    Effect.gen(function* () {
      const gaps = yield* gapsFor(new ModelUnavailable({ message: "", retryAfter: 40_000 }))
      expect(gaps.map((gap) => gap >= 40_000 && gap < 50_000)).toEqual(Array(5).fill(true))
      expect(yield* gapsFor(new ModelUnavailable({ message: "", retryAfter: 600_000 }))).toEqual([])
      expect(yield* gapsFor(new ModelRejected({ message: "" }))).toEqual([])
    })
  )
})

it.scopedLive("usage that leaves out the output of a reply with text is unknown, not zero", () =>
  Effect.gen(function* () {
    const choices = [{ index: 0, message: { role: "assistant", content: "Hello" }, finish_reason: "stop" }]
    const server = yield* serve(json({ choices, usage: { prompt_tokens: 9 } }))
    const reply = yield* modelAt("openai-compatible", server.url).generate(ask())
    expect([reply.content.length, reply.usage]).toEqual([1, undefined])
  })
)
