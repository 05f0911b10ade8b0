import { ConfigProvider, Deferred, Effect } from "effect"
import { createServer } from "node:http"
import { Models } from "../src/index.ts"

export const moduleOf = (source) => `data:text/javascript,${encodeURIComponent(source)}`

export const KEY = "planted/key+0123456789"

/** Each provider's test model, and the path of its API. */
export const providers = {
  anthropic: ["claude-sonnet-4-6", "/v1"],
  openai: ["gpt-5.4", "/v1"],
  google: ["gemini-3.5-flash", "/v1beta"],
  openrouter: ["anthropic/claude-sonnet-4.6", "/api/v1"],
  "openai-compatible": ["qwen3:8b", "/v1"]
}

/** The key and the address are always given, so that the environment's never apply. */
export const modelAt = (provider, url, options = {}) =>
  Models.make(`${provider}:${providers[provider][0]}`, {
    apiKey: KEY,
    baseURL: url + providers[provider][1],
    ...options
  })

export const withEnv = (variables) =>
  Effect.withConfigProvider(ConfigProvider.fromMap(new Map(Object.entries(variables))))

export const text = (text) => ({ type: "text", text })
export const user = (...content) => ({
  role: "user",
  content: content.map((p) => (typeof p === "string" ? text(p) : p))
})

export const ask = (more = {}) => ({
  instructions: "Be brief.",
  messages: [user("Hello")],
  tools: [],
  providerTools: [],
  maxOutputTokens: 500,
  ...more
})

export const weather = {
  name: "weather",
  description: "The weather in a city.",
  parameters: { type: "object", properties: { city: { type: "string" } }, required: ["city"] }
}

/** The history after one call of `weather`. */
export const afterCall = (provider, content, result = [text("Sunny")], isError = false) => [
  user("Weather in Oslo?"),
  { role: "assistant", provider, content: content.map((p) => (p.type === "tool-call" ? { ...p, id: "call_1" } : p)) },
  { role: "tool", results: [{ id: "call_1", name: "weather", isError, content: result }] }
]

export const call = { type: "tool-call", id: "call_1", name: "weather", arguments: '{"city":"Oslo"}' }

/** A loopback server whose answers are given in order. The last one repeats. */
export const serve = (...answers) => serveWith({}, ...answers)

/** The same, with JSON pages to GET, by path. */
export const serveWith = (pages, ...answers) =>
  Effect.gen(function* () {
    const requests = []
    const arrived = yield* Deferred.make()
    const closed = yield* Deferred.make()
    const server = createServer(async (request, response) => {
      if (request.method === "GET") return json(pages[request.url], pages[request.url] ? 200 : 404)(response)
      const body = JSON.parse(Buffer.concat(await request.toArray()).toString())
      const index = requests.push({ path: request.url, headers: request.headers, body }) - 1
      response.on("close", () => Deferred.unsafeDone(closed, Effect.void))
      Deferred.unsafeDone(arrived, Effect.void)
      answers[Math.min(index, answers.length - 1)](response)
    })
    yield* Effect.acquireRelease(
      Effect.async((resume) => void server.listen(0, "127.0.0.1", () => resume(Effect.void))),
      () => Effect.async((resume) => void server.close(() => resume(Effect.void)).closeAllConnections())
    )
    return { url: `http://127.0.0.1:${server.address().port}`, requests, arrived, closed }
  })

export const json =
  (body, status = 200, headers = {}) =>
  (response) =>
    response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(body))

export const frame = (event) => `data: ${JSON.stringify(event)}\n\n`

export const events =
  (list, after = (response) => response.end()) =>
  (response) => {
    response.writeHead(200, { "content-type": "text/event-stream" })
    response.write(list.map(frame).join(""), () => after(response))
  }

/** A body that starts so, and then repeats `piece` for as long as it is read. */
export const endless =
  (start, piece, status = 200) =>
  (response) => {
    const block = piece.repeat(Math.ceil(65_536 / piece.length))
    const more = () => response.write(block, (error) => error || setImmediate(more))
    response.writeHead(status).write(start, more)
  }

export const claude = (content, stop_reason = "end_turn", usage = { input_tokens: 10, output_tokens: 5 }) =>
  json({ id: "msg_1", type: "message", role: "assistant", model: "claude", content, stop_reason, usage })

export const chat = (message, finish_reason = "stop", more = { usage: chatUsage }) =>
  json({
    id: "c",
    model: "m",
    choices: [{ index: 0, message: { role: "assistant", ...message }, finish_reason }],
    ...more
  })

export const chatUsage = { prompt_tokens: 10, completion_tokens: 5, total_tokens: 15 }

export const chatChunk = (delta, finish_reason = null) => ({ id: "c", choices: [{ index: 0, delta, finish_reason }] })

export const gemini = (
  parts,
  finishReason = "STOP",
  usageMetadata = { promptTokenCount: 10, candidatesTokenCount: 5 }
) => json({ candidates: [{ content: { role: "model", parts }, finishReason }], usageMetadata })

export const responses = (output, more = {}) =>
  json({ id: "resp_1", created_at: 1, model: "gpt", output, usage: { input_tokens: 10, output_tokens: 5 }, ...more })

export const said = (part) => ({ type: "message", id: "msg_1", role: "assistant", content: [part] })

/** A plain reply in each provider's format. */
export const ok = {
  anthropic: claude([text("ok")]),
  openai: responses([said({ type: "output_text", text: "ok", annotations: [] })]),
  google: gemini([{ text: "ok" }]),
  openrouter: chat({ content: "ok" }),
  "openai-compatible": chat({ content: "ok" })
}

export const claudeStart = { type: "message_start", message: { id: "msg_1", usage: { input_tokens: 10 } } }

/** The start of a stream in each provider's format, up to the text "Hel". */
export const opening = {
  anthropic: [
    claudeStart,
    { type: "content_block_start", index: 0, content_block: text("") },
    { type: "content_block_delta", index: 0, delta: { type: "text_delta", text: "Hel" } }
  ],
  openai: [
    { type: "response.created", response: { id: "resp_1", created_at: 1, model: "gpt" } },
    { type: "response.output_item.added", output_index: 0, item: { type: "message", id: "msg_1" } },
    { type: "response.output_text.delta", item_id: "msg_1", output_index: 0, delta: "Hel" }
  ],
  google: [{ candidates: [{ content: { role: "model", parts: [{ text: "Hel" }] } }] }],
  openrouter: [chatChunk({ role: "assistant", content: "Hel" })],
  "openai-compatible": [chatChunk({ role: "assistant", content: "Hel" })]
}
