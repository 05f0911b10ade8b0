import { expect, it } from "@effect/vitest"
import { Cause, Deferred, Effect, Fiber } from "effect"
import { brotliCompressSync, createGzip, deflateSync, gzipSync } from "node:zlib"
import { afterEach, describe, vi } from "vitest"
import { ask, chatChunk, chatUsage, events, frame, json, modelAt, ok, opening, serve } from "./support.ts"

const provider = "openai-compatible"
const nodesFetch = fetch
const reply = JSON.stringify({
  choices: [{ message: { role: "assistant", content: "ok" }, finish_reason: "stop" }],
  usage: chatUsage
})

const encoded = (coding, bytes) => (response) => response.writeHead(200, { "content-encoding": coding }).end(bytes)

const textFrom = ({ url }, request = ask()) =>
  Effect.map(modelAt(provider, url).generate(request), ({ content }) => content[0].text)

afterEach(() => vi.unstubAllGlobals())

it.scopedLive("a fetch that is replaced between two calls gets the second, and the server doesn't", () =>
  Effect.gen(function* () {
    const { requests, url } = yield* serve(ok[provider])
    const generate = modelAt(provider, url).generate(ask())
    yield* generate
    // Only `fetch` sends this header.
    expect(requests[0].headers).not.toHaveProperty("sec-fetch-mode")
    const mock = async () => new Response(reply.replace('"ok"', '"mocked"'))
    for (const replacement of [mock, vi.fn(mock), new Proxy(nodesFetch, { apply: mock })]) {
      vi.stubGlobal("fetch", replacement)
      expect((yield* generate).content[0].text).toBe("mocked")
    }
    expect(requests).toHaveLength(1)
  })
)

it.scopedLive("an application's dispatcher carries the call", () =>
  Effect.gen(function* () {
    const [direct, proxy] = [yield* serve(ok[provider]), yield* serve(ok[provider])]
    yield* textFrom(direct)
    const key = Symbol.for("undici.globalDispatcher.1")
    const usual = globalThis[key]
    const dispatch = (options, handler) => usual.dispatch({ ...options, origin: proxy.url }, handler)
    for (const dispatcher of [Object.assign(new usual.constructor(), { dispatch }), { dispatch }]) {
      globalThis[key] = dispatcher
      yield* Effect.ensuring(
        textFrom(direct),
        Effect.sync(() => (globalThis[key] = usual))
      )
    }
    expect([direct.requests.length, proxy.requests.length]).toEqual([1, 2])
  })
)

it.scopedLive("a reply's size counts after decompression", () =>
  Effect.gen(function* () {
    const mebibyte = gzipSync(Buffer.alloc(2 ** 20, " "))
    const server = yield* serve(encoded("gzip", Buffer.concat(Array(33).fill(mebibyte))))
    expect((yield* Effect.flip(textFrom(server))).message).toContain("the limit is 32 MiB")
  })
)

describe.each([
  ["Node's fetch", nodesFetch],
  ["a wrapped fetch", (input, init) => nodesFetch(input, init)]
])("with %s", (_, given) => {
  const test = (name, body) =>
    it.scopedLive(name, () => {
      vi.stubGlobal("fetch", given)
      return Effect.gen(body)
    })

  test("a compressed reply is read", function* () {
    for (const [coding, bytes] of [
      ["gzip", gzipSync(reply)],
      ["gzip", gzipSync(reply).subarray(0, -8)],
      ["deflate", deflateSync(reply)],
      ["br", brotliCompressSync(reply)],
      ["gzip, br", brotliCompressSync(gzipSync(reply))],
      ["identity", reply]
    ])
      expect(yield* textFrom(yield* serve(encoded(coding, bytes)))).toBe("ok")
  })

  test("a compressed stream is heard as it comes, and ends with its call", function* () {
    const heard = yield* Deferred.make()
    const server = yield* serve((response) => {
      const gzip = createGzip()
      gzip.pipe(response.writeHead(200, { "content-encoding": "gzip" }))
      gzip.write(frame(chatChunk({ content: "Hel" })), () => gzip.flush())
    })
    const onText = (piece) => Deferred.unsafeDone(heard, Effect.succeed(piece))
    const call = yield* Effect.fork(textFrom(server, ask({ onText })))
    expect(yield* heard).toBe("Hel")
    yield* Fiber.interrupt(call)
    yield* server.closed
  })

  test("an odd response is an error of the model's", function* () {
    const elsewhere = yield* serve(ok[provider])
    for (const [answer, tag] of [
      [encoded("gzip", reply), "ModelReplyLost"],
      [(response) => response.writeHead(204).end(), "ModelReplyLost"],
      [json({}, 307, { location: elsewhere.url }), "ModelRejected"],
      [json({}, 429, { "x-note": Buffer.from("忙").toString("latin1") }), "ModelUnavailable"]
    ])
      expect((yield* Effect.flip(textFrom(yield* serve(answer))))._tag).toBe(tag)
    expect(elsewhere.requests).toEqual([])
  })

  test("what onText throws is a defect, and ends the request", function* () {
    const server = yield* serve(events(opening[provider], () => {}))
    const thrown = new Error("The observer broke.")
    const onText = () => {
      throw thrown
    }
    const cause = yield* Effect.flip(Effect.sandbox(textFrom(server, ask({ onText }))))
    expect([...Cause.defects(cause)]).toEqual([thrown])
    yield* server.closed
  })
})
