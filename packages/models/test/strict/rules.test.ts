import { describe, expect, it, onTestFinished } from "vitest"
import { apiKey, conform, ollama, providers, standIn, textsIn } from "../../../../test-support/providers/index.ts"

const open = async (provider, script = () => ({ reasoning: "Hm.", text: "ok" })) => {
  const server = await standIn(provider, script)
  onTestFinished(server.close)
  const post = async (body, headers = {}, key = apiKey) => {
    const response = await fetch(server.baseURL + provider.paths[0], {
      method: "POST",
      headers: { [provider.keyHeader]: provider.keyHeader === "authorization" ? `Bearer ${key}` : key, ...headers },
      body: JSON.stringify({ model: provider.id.replace(/^.*?:/, ""), ...body })
    })
    return { status: response.status, body: await response.json() }
  }
  return { ...server, post, get: (path) => fetch(new URL(path, server.baseURL)) }
}

const string = { type: "string" }
const holding = (x, more) => ({ type: "object", properties: { x }, required: ["x"], ...more })
const closed = (x, more) => holding(x, { additionalProperties: false, ...more })
const tuple = holding({ type: "array", items: [string, string] })
const union = holding(string, { anyOf: [{ required: ["x"] }] })
const loop = closed({ $ref: "#" })
const text = (text) => ({ type: "text", text })
const user = (content = "Hi") => ({ role: "user", content })
const assistant = (content, more) => ({ role: "assistant", content, ...more })
const mark = { cache_control: { type: "ephemeral" } }

const claude = {
  says: (...messages) => ({ max_tokens: 2000, messages }),
  tool: (input_schema, name = "f") => ({ ...claude.says(user()), tools: [{ name, input_schema }] }),
  output: (schema) => ({ ...claude.says(user()), output_config: { format: { type: "json_schema", schema } } }),
  use: (more) => assistant([{ type: "tool_use", id: "a", name: "f", input: {}, ...more }]),
  result: (more) => user([{ type: "tool_result", tool_use_id: "a", content: "x", ...more }]),
  step: (use, result) => claude.says(user(), claude.use(use), claude.result(result)),
  budget: (budget_tokens) => ({ ...claude.says(user()), thinking: { type: "enabled", budget_tokens } })
}

const gpt = {
  says: (...items) => ({ input: [user(), ...items] }),
  tool: (parameters, name = "f") => ({ ...gpt.says(), tools: [{ type: "function", name, parameters }] }),
  output: (schema) => ({ ...gpt.says(), text: { format: { type: "json_schema", name: "r", strict: true, schema } } }),
  call: (call_id = "a", name = "f") => ({ type: "function_call", call_id, name, arguments: "{}" }),
  result: (call_id = "a") => ({ type: "function_call_output", call_id, output: "x" })
}

const google = {
  user: (...parts) => ({ role: "user", parts }),
  model: (...parts) => ({ role: "model", parts }),
  says: (...turns) => ({ contents: [google.user({ text: "Hi" }), ...turns] }),
  declare: (more) => ({ ...google.says(), tools: [{ functionDeclarations: [{ name: "f", ...more }] }] }),
  tool: (parameters) => google.declare({ parameters }),
  json: (more) => ({ ...google.says(), generationConfig: { responseMimeType: "application/json", ...more } }),
  call: { functionCall: { name: "f", args: {} } },
  result: (more) => ({ functionResponse: { name: "f", response: {}, ...more } }),
  step: (call, ...parts) => google.says(google.model({ ...google.call, ...call }), google.user(...parts)),
  file: (mimeType) => ({ inlineData: { mimeType, data: "AA==" } })
}

const chat = {
  says: (...messages) => ({ messages: [user(), ...messages] }),
  tool: (parameters, name = "f") => ({ ...chat.says(), tools: [{ type: "function", function: { name, parameters } }] }),
  format: (schema) => ({ response_format: { type: "json_schema", json_schema: { name: "r", strict: true, schema } } }),
  call: (id = "abcdefghi", more) => ({ id, type: "function", function: { name: "f", arguments: "{}", ...more } }),
  step: (calls, more) => [
    assistant(null, { tool_calls: calls, ...more }),
    ...calls.map(({ id }) => ({ role: "tool", tool_call_id: id, content: "x" }))
  ],
  image: (type) => user([{ type: "image_url", image_url: { url: `data:${type};base64,AA==` } }]),
  pdf: user([{ type: "file", file: { filename: "a.pdf", file_data: "data:application/pdf;base64,AA==" } }])
}

const many = Object.fromEntries(Array.from({ length: 25 }, (_, index) => [`f${index}`, string]))
const signedFor = (id) => ({
  reasoning_details: [{ format: "google-gemini-v1", id, data: "skip_thought_signature_validator" }]
})

/** For each stand-in, requests that break one rule. Those under no rule are good. */
const table = {
  sonnet: [
    [undefined, claude.step()],
    [undefined, claude.output(closed(string))],
    ["no lone surrogate", claude.says(user("\ud83c"))],
    ["cache marks", claude.says(user([..."abcde"].map((letter) => ({ ...text(letter), ...mark }))))],
    ["tool name", claude.tool(holding(string), "a.b")],
    ["unique tool names", { ...claude.says(user()), tools: [0, 1].flatMap(() => claude.tool(union).tools) }],
    ["object root", claude.tool(string)],
    ["no union at the root", claude.tool(union)],
    ["draft 2020-12", claude.tool(tuple)],
    ["property names", claude.tool({ type: "object", properties: { $top: string } })],
    ["no blank text", claude.says(user(" \n"))],
    ["no empty turn", claude.says(user(), assistant([]), user())],
    ["no prefill", claude.says(user(), assistant("So"))],
    ["call id", claude.step({ id: "f:0" }, { tool_use_id: "f:0" })],
    ["call name", claude.step({ name: "" })],
    ["call name", claude.step({ name: "f".repeat(201) })],
    ["object arguments", claude.step({ input: "{" })],
    ["no empty error", claude.step({}, { is_error: true, content: "" })],
    ["unique call ids", claude.says(user(), claude.use(), claude.result(), claude.use(), claude.result())],
    ["pairing", claude.says(user(), claude.use(), user(), claude.result())],
    ["pairing", claude.says(claude.result())],
    ["media type", claude.says(user([{ type: "image", source: { type: "base64", media_type: "image/bmp" } }]))],
    ["thinking budget", claude.budget(2000)],
    ["thinking budget", claude.budget(1000)],
    ["no forced call", { ...claude.budget(1024), tool_choice: { type: "any" } }],
    ["signature", claude.says(user(), assistant([{ type: "thinking", thinking: "", signature: "x" }]), user())],
    ["output: valid", claude.output(tuple)],
    ["output: no recursion", claude.output(loop)],
    ["output: keywords", claude.output(closed({ type: "number", minimum: 0 }))],
    ["output: keywords", claude.output(closed({ type: "array", items: string, minItems: 2 }))],
    ["output: keywords", claude.output(closed({ ...string, format: "byte" }))],
    ["output: keywords", claude.output(closed({ ...string, pattern: "(?!a)" }))],
    ["output: bare anyOf", claude.output(union)],
    ["output: closed objects", claude.output(holding(string))],
    ["output: optional fields", claude.output(closed(string, { properties: many }))]
  ],
  fable: [
    ["adaptive thinking", claude.budget(1024)],
    ["no forced call", { ...claude.tool(holding(string)), tool_choice: { type: "tool", name: "f" } }],
    ["beta header", { ...claude.says(user()), thinking: { block_binding: { prefix_mismatch_behavior: "error" } } }]
  ],
  gpt: [
    [undefined, gpt.says(gpt.call(), gpt.result())],
    [undefined, gpt.output(loop)],
    ["output limit", { ...gpt.says(), max_output_tokens: 15 }],
    ["call id", gpt.says(gpt.call("a".repeat(65)), gpt.result("a".repeat(65)))],
    ["pairing", gpt.says(gpt.call())],
    ["pairing", gpt.says(gpt.result())],
    ["name", gpt.says(gpt.call("a", "a.b"), gpt.result())],
    ["name", gpt.tool(holding(string), "a b")],
    ["object root", gpt.output({ type: "array", items: string })],
    ["no union at the root", gpt.tool(union)],
    ["root properties", gpt.tool({ type: "object" })],
    ["one items schema", gpt.tool(tuple)],
    ["one items schema", gpt.tool(holding({ type: "array", prefixItems: [string] }))],
    ["strict: closed objects", gpt.output(closed(holding(string)))],
    ["strict: all required", gpt.output(closed(string, { required: [] }))],
    ["strict: keywords", gpt.output(closed({ oneOf: [string] }))],
    ["strict: keywords", gpt.output(closed({ ...string, format: "uri" }))],
    ["strict: types", gpt.output(closed({}))],
    ["strict: references", gpt.output(closed({ $ref: "#", description: "Again." }))],
    ["strict: references", gpt.output(closed({ $ref: "#/$defs/Gone" }))],
    ["media type", gpt.says(user([{ type: "input_image", image_url: "data:image/bmp;base64,AA==" }]))],
    ["phase", gpt.says({ ...user(), phase: "commentary" })],
    ["signature", gpt.says({ type: "reasoning", encrypted_content: "x" }, assistant("So"), user())],
    ["nothing is stored", gpt.says({ type: "item_reference", id: "rs_1" }), 404]
  ],
  gemini2: [
    [undefined, google.step({}, google.result(), google.file("image/png"))],
    [undefined, google.declare({ parametersJsonSchema: holding({ type: "array", items: { $ref: "#" } }) })],
    ["one response for each call", google.step({}, google.file("image/png"))],
    ["one response for each call", google.step({}, google.result(), google.result())],
    ["no media in a response", google.step({}, google.result({ parts: [google.file("image/png")] }))],
    ["no JSON with tools", { ...google.json(), ...google.declare() }],
    ["turn order", google.says(google.user(google.result()))],
    ["turn order", google.says(google.model({ text: "So" }), google.model(google.call), google.user(google.result()))],
    ["turn order", google.says(google.model({ text: "So" }))],
    ["no empty turn", google.says(google.user())],
    ["no empty part", google.says(google.user({ text: "" }))],
    ["call name", google.step({}, google.result({ name: "" }))],
    ["object arguments", google.step({ functionCall: { name: "f", args: "{" } }, google.result())],
    ["media type", google.says(google.user(google.file("image/svg+xml")))],
    ["tool name", google.declare({ name: "3d" })],
    ["object root", google.tool(string)],
    ["root properties", google.tool({ type: "object", properties: {} })],
    ["schema keywords", google.tool(closed(string))],
    ["schema keywords", google.json({ responseSchema: { oneOf: [string] } })],
    ["one type", google.tool(holding({ type: ["string", "null"] }))],
    ["one items schema", google.tool(tuple)],
    ["one items schema", google.tool(holding({ type: "array" }))],
    ["one items schema", google.declare({ parametersJsonSchema: tuple })],
    ["enum of strings", google.tool(holding({ type: "number", enum: [1] }))],
    ["required is defined", google.tool(holding(string, { required: ["y"] }))],
    ["references", google.json({ responseJsonSchema: holding({ $ref: "#/$defs/Gone" }) })],
    ["no required loop", google.declare({ parametersJsonSchema: loop })],
    ["response type", google.json({ responseMimeType: undefined, responseSchema: string })]
  ],
  gemini3: [
    [undefined, { ...google.json(), ...google.declare() }],
    [undefined, google.step({ thoughtSignature: "skip_thought_signature_validator" }, google.result())],
    [undefined, google.says(google.model(google.call), google.user(google.result()), google.user({ text: "And?" }))],
    ["signed call", google.step({}, google.result())],
    ["signature", google.step({ thoughtSignature: "x" }, google.result())]
  ],
  routedClaude: [
    [undefined, chat.says(...chat.step([chat.call()]))],
    ["cache marks", chat.says(...chat.step([..."abcd"].map((id) => chat.call(id))).map((it) => ({ ...it, ...mark })))],
    ["draft 2020-12", chat.tool(tuple)],
    ["output: no recursion", { ...chat.says(), ...chat.format(loop) }]
  ],
  routedGemini: [
    [undefined, chat.says(...chat.step([chat.call("a")], signedFor("a")))],
    ["signed call", chat.says(...chat.step([chat.call("a")], signedFor("b")))],
    ["one items schema", chat.tool(tuple)]
  ],
  routedGpt: [
    ["name", chat.says(...chat.step([chat.call("a", { name: "a.b" })]))],
    ["strict: closed objects", { ...chat.says(), ...chat.format(holding(string)) }]
  ],
  routedMistral: [["call id", chat.says(...chat.step([chat.call("call_1")]))]],
  mistral: [
    [undefined, chat.says(chat.image("image/png"), ...chat.step([chat.call()]))],
    ["call id", chat.says(...chat.step([chat.call("abcdefghij")]))],
    ["unique call ids", chat.says(...chat.step([chat.call(), chat.call()]))],
    ["name", chat.says(...chat.step([chat.call(undefined, { name: "a.b" })]))],
    ["role order", chat.says(...chat.step([chat.call()]), user())],
    ["role order", chat.says(assistant("So"))],
    ["pairing", chat.says(assistant(null, { tool_calls: [chat.call()] }), user())],
    ["no empty turn", chat.says(assistant(""), user())],
    ["draft 7", chat.tool(holding({ type: "text" }))],
    ["no JSON with tools", { ...chat.tool(holding(string)), ...chat.format(holding(string)) }],
    ["known fields", chat.says(assistant("So", { reasoning_content: "Hm." }), user()), 422],
    ["known fields", { ...chat.says(), stream_options: { include_usage: true } }, 422],
    ["known fields", chat.says(chat.pdf), 422]
  ],
  textOnly: [
    ["text only", chat.says(chat.image("image/png"))],
    ["no json_schema", { ...chat.says(), ...chat.format(holding(string)) }],
    ["pairing", chat.says(...chat.step([chat.call()]).slice(1))]
  ],
  ollama: [
    ["text and images", chat.says(chat.pdf)],
    ["media type", chat.says(chat.image("image/gif"))],
    ["object arguments", chat.says(...chat.step([chat.call("a", { arguments: "{" })]))],
    ["object schemas", chat.tool(holding(true))]
  ]
}

describe.each(Object.entries(providers))("the stand-in %s", (name, provider) => {
  it("refuses each request that breaks a rule, for that rule", async () => {
    const server = await open(provider)
    const outcomes = []
    for (const [, body] of table[name]) {
      const { status } = await server.post(body)
      outcomes.push([status === 200 ? undefined : server.refusals.at(-1).rule, status])
    }
    expect(outcomes).toEqual(table[name].map(([rule, , status = rule ? 400 : 200]) => [rule, status]))
  })

  it("refuses a wrong key, and knows no other path", async () => {
    const server = await open(provider)
    expect((await server.post({}, {}, "wrong")).status).toBe(name.startsWith("gemini") ? 400 : 401)
    for (const path of ["/props", "/v1/models", provider.base + provider.paths[0]])
      expect((await server.get(path)).status).toBe(404)
    expect(server.refusals).toMatchObject([{ rule: "key" }])
  })
})

describe("signatures", () => {
  it("bind the newest Claude's thinking to all that came before it", async () => {
    const server = await open(providers.fable)
    const base = { ...claude.tool(holding(string)), system: "Be brief." }
    const messages = [user()]
    for (let step = 0; step < 3; step++)
      messages.push(assistant((await server.post({ ...base, messages })).body.content), user())
    const outcome = async (change, headers) =>
      (await server.post({ ...base, messages, ...change }, headers)).status === 200
        ? server.exchanges.at(-1).view.signatures.length
        : server.refusals.at(-1).rule

    expect(await outcome({ system: [{ ...text("Be brief."), ...mark }], tool_choice: { type: "none" } })).toBe(3)
    expect(await outcome({ messages: messages.with(1, assistant("ok")) })).toBe(2)
    for (const change of [
      { system: "Be long." },
      { tools: [] },
      { messages: messages.with(0, user("Hello")) },
      { messages: messages.with(3, assistant("ok")) }
    ])
      expect(await outcome(change)).toBe("bound thinking")
    const thinking = { type: "adaptive", block_binding: { prefix_mismatch_behavior: "drop_block" } }
    const beta = { "anthropic-beta": "thinking-binding-controls-2026-08-01" }
    expect(await outcome({ messages: messages.with(2, user("Hello")), thinking }, beta)).toBe(1)
  })

  it("bind it through OpenRouter too", async () => {
    const server = await open(providers.routedClaude)
    const { message } = (await server.post(chat.says())).body.choices[0]
    expect((await server.post(chat.says(message, user()))).body.usage.cost).toBeGreaterThan(0)
    const { error } = (await server.post({ messages: [user("Hello"), message, user()] })).body
    expect(JSON.parse(error.metadata.raw).error.message).toContain("bound to a different conversation")
  })

  it("go back to OpenAI only with the item that followed them", async () => {
    const server = await open(providers.gpt)
    const { output } = (await server.post({ ...gpt.says(), include: ["reasoning.encrypted_content"] })).body
    await server.post(gpt.says(...output, user()))
    await server.post(gpt.says(output[0], user()))
    expect(server.refusals).toMatchObject([{ rule: "reasoning is followed" }])
  })
})

describe("Ollama's stand-in", () => {
  it("drops the oldest messages without a word, and tells its window once the model is loaded", async () => {
    const server = await open(providers.ollama)
    expect(await (await server.get("/api/ps")).json()).toEqual({ models: [] })
    const page = " word".repeat(3000)
    const { body } = await server.post(chat.says(assistant(page), user(page)))
    expect([textsIn(server.exchanges[0].view), body.usage.prompt_tokens]).toEqual([[page], 3005])
    expect(await (await server.get("/api/ps")).json()).toMatchObject({ models: [{ context_length: 4096 }] })
    expect((await (await open(ollama("m", { ps: false }))).get("/api/ps")).status).toBe(404)
  })

  it("loses references, ignores tool_choice, and makes no call under a format", async () => {
    const server = await open(providers.ollama, () => ({ calls: [{ name: "f", arguments: "{}" }] }))
    const request = chat.tool(holding({ $ref: "#/$defs/Int" }, { $defs: { Int: { type: "integer" } } }))
    const finishOf = async (more) => (await server.post({ ...request, ...more })).body.choices[0].finish_reason
    expect([await finishOf({ tool_choice: "none" }), await finishOf(chat.format(string))]).toEqual([
      "tool_calls",
      "stop"
    ])
    expect(server.exchanges[0].view.tools[0].parameters).toEqual(holding({}))
  })
})

it("a scripted answer takes the wrapper and the nulls of the schema that holds it", () => {
  const item = { type: "object", properties: { a: string, b: string, c: string }, required: ["a", "b"] }
  const schema = holding({ type: "array", items: { $ref: "#/$defs/Item" } }, { $defs: { Item: item } })
  expect(conform([{ a: "1" }], schema)).toEqual({ x: [{ a: "1", b: null }] })
})
