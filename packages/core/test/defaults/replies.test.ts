import { Schema } from "effect"
import { describe, expect, it } from "vitest"
import { acting, ask, call, entry, open, resultsIn, textOf, tool } from "./support.ts"

const City = Schema.Struct({ city: Schema.String, note: Schema.optional(Schema.String) })
const oslo = '{"city":"Oslo"}'
const fence = (json) => `\`\`\`json\n${json}\n\`\`\``
const draft = fence('{"city":"Draft"}')

const answering = async (script, agent = {}, more = {}) => {
  const swarm = (await open()).swarm({ agents: { a: agent }, script, ...more })
  const { error, result, ...task } = entry(await swarm.finish(ask, more.run), "t")
  return { ...task, error, outcome: error?._tag ?? result.output, requests: swarm.requests }
}

describe("a typed answer", () => {
  it.each([
    ["in a fence", fence(oslo)],
    ["amid prose", `Here it is [1]:\n\n${fence(oslo)}\n\nAnything else?`],
    ["within a sentence", `The answer is ${oslo}, I think.`],
    ["after thoughts", `<think>Which city?</think>\n${oslo}`],
    ["after thoughts with a draft", `<think>\n${draft}\n</think>\n\n${oslo}`],
    ["after thoughts that the template opened", `Maybe\n${draft}\n</think>\n\n${fence(oslo)}`],
    ["with single quotes and a last comma", "{'city': 'Oslo',}"],
    ["with a bare key and curly quotes", "{city: “Oslo”}"],
    ["as Python writes it", "{'city': 'Oslo', 'note': None}"],
    ["with null for an optional field", '{"city":"Oslo","note":null}']
  ])("is read %s", async (_, text) => {
    expect((await answering([text], { output: City })).outcome).toEqual({ city: "Oslo" })
  })

  it.each([
    ["a draft in thoughts that never end", `<think>\n${draft}`],
    ["a draft and no answer", `<think>\n${draft}\n</think>`],
    ["two answers", `${draft}\nor\n${fence('{"city":"Bergen"}')}`],
    ["half an answer", '{"city":"Dra'],
    ["a string that isn't closed", "{'city': 'Dra}"],
    ...["string", "...", "<your answer>", "NaN", "Bergen", '"a" "b"', '"a" + "b"'].map((value) => [
      `the value ${value}`,
      `{"city": ${value}}`
    ]),
    ...[String.raw`^\d+\.\d+$`, String.raw`C:\Users\me`, String.raw`\(x^2\)`].flatMap((value) => [
      [`the lone backslashes of ${value}`, `{"city":"${value}"}`],
      [`those of ${value} in single quotes`, `{'city':'${value}'}`]
    ]),
    ["null for a field that it needs", '{"city":null}']
  ])("is asked for again after %s", async (_, text) => {
    expect((await answering([text, oslo], { output: City })).outcome).toEqual({ city: "Oslo" })
  })

  it("keeps each character of a string that it mends", async () => {
    const text = String.raw`{city: 'It\'s "True", a: [1,]', note: "C:\\new, None's` + '\n\t“x”",}'
    expect((await answering([text], { output: City })).outcome).toEqual({
      city: `It's "True", a: [1,]`,
      note: "C:\\new, None's\n\t“x”"
    })
  })

  const Contact = Schema.Struct({ email: Schema.optional(Schema.String) })

  it.each([
    [Contact, { result: { email: "a@example.com" } }, "result", { email: "a@example.com" }],
    [Contact, { error: "I could not open the file." }, "error", {}],
    [Schema.Struct({ all: Schema.Array(Contact) }), { all: [{}, { mail: "a@example.com" }] }, "all.1.mail", { all: [] }]
  ])("is never emptied of all its fields (%#)", async (output, first, path, second) => {
    const { outcome, requests } = await answering([{ json: first }, { json: second }], { output })
    expect(outcome).toEqual(second)
    expect(textOf(requests[1].messages.at(-1).content)).toContain(`${path}: is unexpected`)
  })

  it("keeps what only looks like thoughts or a fence, and a null that its Schema takes", async () => {
    const output = Schema.Struct({ text: Schema.String, end: Schema.optional(Schema.NullOr(Schema.String)) })
    const value = { text: `<think>a</think> ${draft}`, end: null }
    expect((await answering([{ json: value }], { output })).outcome).toEqual(value)
  })
})

describe("a text answer", () => {
  it("leaves out the thoughts that it starts with, and nothing else", async () => {
    expect((await answering(["<think>Hm.</think>\n\nOslo"])).outcome).toBe("Oslo")
    expect((await answering(["Hm.\n</think>\n\nOslo"])).outcome).toBe("Oslo")
    for (const about of ["Models write <think> and </think> around their thoughts.", "End with:\n```\n</think>\n```"])
      expect((await answering([about])).outcome).toBe(about)
  })

  it.each(["", " \n", "<think>Hm.</think>"])("is never %j", async (text) => {
    expect((await answering([text, "Oslo"])).outcome).toBe("Oslo")
    const { error, requests } = await answering(() => text)
    expect([error._tag, requests.length]).toEqual(["InvalidOutput", 3])
  })
})

describe("a call that a server left in the text", () => {
  const tools = { look: tool(() => "Tea.") }
  const json = '{"name": "look", "arguments": {}}'
  const tagged = `<tool_call>\n${json}\n</tool_call>`

  it.each([
    tagged,
    `I will look.\n${tagged}`,
    "<function=look>\n</function>",
    "[TOOL_CALLS]look[ARGS]{}",
    '<|python_tag|>{"name": "look", "parameters": {}}',
    "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>look<｜tool▁sep｜>{}",
    json
  ])("is no answer: %j", async (text) => {
    expect((await answering([text, "Oslo"], { tools })).outcome).toBe("Oslo")
    const output = Schema.Struct({ name: Schema.String })
    expect((await answering([text, '{"name":"Oslo"}'], { tools, output })).outcome).toEqual({ name: "Oslo" })
  })

  it("fails the task at its last step", async () => {
    expect((await answering([call("look"), tagged], { tools, maxSteps: 2 })).outcome).toBe("StepLimitExceeded")
  })

  it("is an answer in a fence, for a tool that the agent lacks, or where the Schema asks for one", async () => {
    for (const text of [`Write:\n${fence(tagged)}`, tagged.replace("look", "other")])
      expect((await answering([text], { tools })).outcome).toBe(text)
    const output = Schema.Struct({ name: Schema.String, arguments: Schema.Object })
    expect((await answering([json], { tools, output })).outcome).toEqual(JSON.parse(json))
  })
})

it("null for an optional argument counts as absent, at any depth", async () => {
  const seen = []
  const parameters = Schema.Struct({ stops: Schema.Array(City), by: Schema.optional(Schema.String) })
  const swarm = await acting(
    tool((args) => void seen.push(args), { parameters }),
    [{ stops: [{ city: "Oslo", note: null }], by: null }]
  )
  await swarm.finish(ask)
  expect(seen).toStrictEqual([{ stops: [{ city: "Oslo" }] }])
})

describe("a tool's result", () => {
  const shown = async (result) => {
    const swarm = await acting(
      tool(() => result),
      [{}]
    )
    await swarm.finish(ask)
    const [{ content, isError }] = swarm.requests[1].messages.at(-1).results
    expect(isError).toBe(false)
    return { text: textOf(content), files: content.filter(({ type }) => type === "file") }
  }

  it("may be a database's row", async () => {
    const row = Object.assign(Object.create({ save: () => {} }), {
      at: new Date(0),
      id: 2n ** 60n,
      hash: Buffer.of(0, 255),
      body: Buffer.from("Tea."),
      tags: new Set(["a"]),
      counts: new Map([["a", 1]])
    })
    expect(JSON.parse((await shown([row])).text)).toEqual([
      {
        at: "1970-01-01T00:00:00.000Z",
        id: "1152921504606846976",
        hash: "0x00ff",
        body: "Tea.",
        tags: ["a"],
        counts: { a: 1 }
      }
    ])
  })

  it("may hold errors, of which only the name and the message are shown, without secrets", async () => {
    const key = "house-key-0123456789"
    const reason = Object.assign(new TypeError(`No ${key} here.`), { request: { body: "private" } })
    const look = tool(() => Promise.allSettled([{ tea: 1, save: () => {} }, Promise.reject(reason)]))
    const { requests } = await answering([call("look"), "Done."], { tools: { look }, toolsContext: { apiKey: key } })
    expect(JSON.parse(resultsIn(requests[1])[0].text)).toEqual([
      { status: "fulfilled", value: { tea: 1, save: "[A function]" } },
      { status: "rejected", reason: "TypeError: No [redacted] here." }
    ])
  })

  const png = Buffer.concat([Buffer.from("\x89PNG\r\n\x1a\n", "latin1"), Buffer.alloc(40_000, 7)])

  it.each([
    ["a Buffer", png],
    ["base64", png.toString("base64")],
    ["a data URL", `data:image/png;base64,${png.toString("base64")}`]
  ])("with an image as %s gives the model a file, and no base64", async (_, image) => {
    expect(await shown({ image })).toEqual({
      text: '{"image":"[File 1: image/png, 40,008 bytes]"}',
      files: [{ type: "file", mediaType: "image/png", data: new Uint8Array(png) }]
    })
  })
})

it.each([4096, 8192])("a window of 4,096 keeps its history beside an output limit of %i", async (maxOutputTokens) => {
  const agent = { tools: { look: tool(() => "Tea. ".repeat(200)) } }
  const model = { contextWindow: 4096, maxOutputTokens }
  const { requests, trimmed } = await answering([call("look"), call("look"), "Done."], agent, { model })
  expect([trimmed, requests[2].messages.length, resultsIn(requests[2])[0].text.length]).toEqual([undefined, 5, 1000])
  expect(requests[2].maxOutputTokens).toBeLessThan(4096 - 400)
  expect(requests[2].maxOutputTokens).toBeGreaterThan(2048)
})

describe("a budget", () => {
  const model = { price: { input: 3, output: 15 }, maxOutputTokens: 8192 }

  it("with no room for 256 output tokens makes no call", async () => {
    const under = await answering(["Oslo"], {}, { model, budget: { usd: 0.0038 } })
    expect([under.outcome, under.requests]).toEqual(["BudgetExceeded", []])
    const over = await answering(["Oslo"], {}, { model, budget: { usd: 0.004 } })
    expect(over.outcome).toBe("Oslo")
  })

  it("of tokens lowers the output limit too, and a call in a reply that it cut off doesn't run", async () => {
    const ran = []
    const script = ({ maxOutputTokens: outputTokens }) => ({
      ...call("look"),
      finish: "length",
      usage: { inputTokens: 10, outputTokens }
    })
    const agent = { tools: { look: tool(() => ran.push(1)) } }
    const { outcome, requests, usage } = await answering(script, agent, { model, budget: { tokens: 1000 } })
    expect([outcome, requests.length, ran]).toEqual(["BudgetExceeded", 1, []])
    expect(usage.tokens).toBeLessThanOrEqual(1000)
  })
})
