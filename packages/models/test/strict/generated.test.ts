import { Agent, MemoryStore, Swarm } from "@effect-swarm/core"
import { ScriptedModel } from "@effect-swarm/testing"
import { Effect, FastCheck as fc, Schema } from "effect"
import { describe, expect, it, onTestFinished } from "vitest"
import { z } from "zod"
import { apiKey, ollama, providers, resultsIn, standIn } from "../../../../test-support/providers/index.ts"
import { Models } from "../../src/index.ts"

// To search further: STRICT_SEED=7 STRICT_RUNS=500.
const seed = Number(process.env.STRICT_SEED ?? 1)
const numRuns = Number(process.env.STRICT_RUNS ?? 25)

const string = { type: "string" }
const objectOf = (properties, required = Object.keys(properties)) => ({ type: "object", properties, required })

/** Each kind of schema as Effect, Zod and an MCP server write it. `define` names a raw schema, and refers to it. */
const leaves = {
  string: [Schema.String, z.string(), string],
  int: [Schema.Int, z.int(), { type: "integer", format: "int32" }],
  boolean: [Schema.Boolean, z.boolean().default(true), { type: "boolean", default: true }],
  date: [Schema.Date, z.iso.datetime(), { ...string, format: "date-time" }],
  id: [Schema.UUID, z.uuid(), { ...string, format: "uri" }],
  pattern: [Schema.NonEmptyTrimmedString, z.email(), { ...string, pattern: "^(?!-)\\w+$", maxLength: 9 }],
  range: [Schema.Positive, z.number().gt(0).multipleOf(2), { type: "number", exclusiveMinimum: 0 }],
  literal: [Schema.Literal("a"), z.literal("a"), { const: "a" }],
  numbers: [Schema.Literal(1, 2), z.literal([1, 2]), { type: "integer", enum: [1, 2] }],
  mixed: [Schema.Literal("a", 1, true), z.literal(["a", 1, null]), { enum: ["a", 1, null] }],
  scalar: [Schema.Null, z.null(), { type: ["string", "number", "null"] }],
  unknown: [Schema.Unknown, z.unknown(), true],
  anyList: [Schema.Array(Schema.Any), z.array(z.any()), { type: "array" }],
  anyObject: [Schema.Object, z.looseObject({}), { type: "object" }]
}

const branches = {
  list: [(a) => Schema.Array(a), (a) => z.array(a), (items) => ({ type: "array", items, uniqueItems: true })],
  nonEmpty: [
    (a) => Schema.NonEmptyArray(a),
    (a) => z.array(a).min(2),
    (items) => ({ type: ["array", "null"], items, minItems: 2 })
  ],
  tuple: [(a, b) => Schema.Tuple(a, b), (a, b) => z.tuple([a, b]), (a, b) => ({ type: "array", prefixItems: [a, b] })],
  rest: [
    (a, b) => Schema.Tuple([a], b),
    (a, b) => z.tuple([a], b),
    (a, b) => ({ type: "array", items: [a], additionalItems: b })
  ],
  record: [
    (value) => Schema.Record({ key: Schema.String, value }),
    (a) => z.record(z.string(), a),
    (a) => ({ type: "object", additionalProperties: a })
  ],
  union: [(a, b) => Schema.Union(a, b), (a, b) => z.union([a, b]), (a, b) => ({ oneOf: [a, b], description: "One." })],
  tagged: [
    (a, b) => Schema.Union(Schema.TaggedStruct("a", { a }), Schema.TaggedStruct("b", { b })),
    (a, b) => z.discriminatedUnion("t", [z.object({ t: z.literal("a"), a }), z.object({ t: z.literal("b"), b })]),
    (a, b) => ({ allOf: [objectOf({ a }), objectOf({ b })] })
  ],
  nullable: [(a) => Schema.NullOr(a), (a) => a.nullable(), (a) => ({ anyOf: [a, { type: "null" }], default: null })],
  struct: [
    (a, b) => Schema.Struct({ type: a, items: Schema.optional(b) }),
    (a, b) => z.object({ type: a, items: b.optional() }),
    (a, b) => objectOf({ type: a, items: b }, ["type"])
  ],
  named: [
    (a, _, { name }) => Schema.Struct({ a }).annotations({ identifier: name }),
    (a, _, { name }) => z.object({ a }).meta({ id: name }),
    (a, _, { define }) => ({ ...define(() => objectOf({ a })), description: "Named." })
  ],
  tree: [
    (a, _, { name }) => {
      const Tree = Schema.Struct({ a, below: Schema.Array(Schema.suspend(() => Tree)) }).annotations({
        identifier: name
      })
      return Tree
    },
    (a) => {
      const Tree = z.object({ a, below: z.array(z.lazy(() => Tree)) })
      return Tree
    },
    (a, _, { define }) => define((self) => objectOf({ a, below: { type: "array", items: self } }))
  ],
  chain: [
    (a, _, { name }) => {
      const Chain = Schema.Union(a, Schema.Struct({ not: Schema.suspend(() => Chain) })).annotations({
        identifier: name
      })
      return Chain
    },
    (a) => {
      const Chain = z.union([a, z.object({ not: z.lazy(() => Chain) })])
      return Chain
    },
    (a, _, { define }) => define((self) => ({ anyOf: [a, objectOf({ not: self })] }))
  ]
}

/** The engine takes only an object at the root. An MCP server may put more beside that. */
const roots = {
  struct: branches.struct,
  empty: [() => Schema.Struct({}), () => z.object({}), () => objectOf({})],
  record: branches.record,
  named: [...branches.named.slice(0, 1), branches.struct[1], (a) => objectOf({ a, again: { $ref: "#/properties/a" } })],
  tree: [...branches.tree.slice(0, 2), (a) => objectOf({ a, next: { $ref: "#" } }, ["a"])],
  union: [
    branches.struct[0],
    (a, b) => branches.tagged[1](a, b).meta({ type: "object" }),
    (a, b) => ({ ...objectOf({ a, b }, []), anyOf: [{ required: ["a"] }, { required: ["b"] }] })
  ],
  variants: [
    branches.struct[0],
    branches.struct[1],
    (a, b) => ({ type: "object", oneOf: [objectOf({ a }), objectOf({ b })] })
  ]
}

const keyOf = (table) => fc.constantFrom(...Object.keys(table))
const shapeAt = (depth) =>
  depth === 0
    ? keyOf(leaves)
    : fc.oneof(keyOf(leaves), fc.tuple(keyOf(branches), shapeAt(depth - 1), shapeAt(depth - 1)))

const libraries = ["effect", "zod", "mcp"]
let named = 0

const schemaOf = (library, shape, table = branches, definitions = {}) => {
  const column = libraries.indexOf(library)
  if (typeof shape === "string") return leaves[shape][column]
  const [kind, ...children] = shape
  const name = `Named${named++}`
  const define = (make) => {
    const reference = { $ref: `#/$defs/${name}` }
    definitions[name] = make(reference)
    return reference
  }
  const built = children.map((child) => schemaOf(library, child, branches, definitions))
  return table[kind][column](...built, { name, define })
}

const toolOf = ({ library, shape }) => {
  const $defs = {}
  const schema = schemaOf(library, shape, roots, $defs)
  const raw = () => ({ properties: {}, ...schema, ...(Object.keys($defs).length > 0 && { $defs }) })
  const standard = { "~standard": { validate: (value) => ({ value }), jsonSchema: { input: raw } } }
  return { description: "A tool.", parameters: library === "mcp" ? standard : schema }
}

const agents = fc.record({
  tools: fc.dictionary(
    fc.constantFrom("look", "Look_Up-2", "_hidden", "3d-view", "n".repeat(64)),
    fc.record(
      { library: fc.constantFrom(...libraries), shape: fc.tuple(keyOf(roots), shapeAt(2), shapeAt(2)) },
      { noNullPrototype: true }
    ),
    { maxKeys: 4, noNullPrototype: true }
  ),
  output: fc.option(shapeAt(2), { nil: undefined, freq: 2 })
})

const requests = new Map()

/** The first request that the engine makes for an agent. */
const requestOf = async (description) => {
  const key = JSON.stringify(description)
  if (requests.has(key)) return requests.get(key)
  const { output, tools } = description
  const model = ScriptedModel.make(["null"])
  const agent = Agent.make({
    model,
    tools: Object.fromEntries(Object.entries(tools).map(([name, tool]) => [name, toolOf(tool)])),
    ...(output && { output: schemaOf("effect", output), maxOutputAttempts: 1 })
  })
  const Definition = Swarm.define({ name: "generated", agents: { agent } })
  await Definition.pipe(
    Effect.flatMap((swarm) => swarm.run({ scope: "test", tasks: [{ id: "task", agent: "agent", prompt: "Go." }] })),
    Effect.flatMap((run) => run.result),
    Effect.provide(Definition.layer),
    Effect.provide(MemoryStore.layer),
    Effect.runPromise
  )
  return requests.set(key, model.requests[0]).get(key)
}

const texts = fc.constantFrom("Hello.", "", " \n", "half \ud83c", "\udf89 half", "nul \0 and 🎉")
const textPart = texts.map((text) => ({ type: "text", text }))
const filePart = (...types) =>
  fc.constantFrom(...types).map((mediaType) => ({ type: "file", mediaType, data: Uint8Array.of(104, 105) }))
const partsOf = (...kinds) => fc.array(fc.oneof(...kinds), { maxLength: 3 })

const anyFile = filePart(
  ...["png", "gif", "svg+xml", "bmp"].map((kind) => `image/${kind}`),
  ...["pdf", "json", "zip"].map((kind) => `application/${kind}`),
  "audio/wav",
  "text/plain"
)

const calls = fc.record({
  name: fc.constantFrom("look", "gone", "functions.look up", "", "查找", "n".repeat(201)),
  arguments: fc.constantFrom("{}", '{"a":1}', "", '{"a":', "[1]", "null", '"a"', '{"\\ud83c":"\\ud83c"}'),
  isError: fc.boolean(),
  content: partsOf(textPart, anyFile)
})

/** What each provider leaves on a part. To that provider itself, these would be forgeries. */
const metadataOf = {
  anthropic: { anthropic: { signature: "c2ln" } },
  openai: { openai: { itemId: "rs_1", reasoningEncryptedContent: "c2ln" } },
  google: { google: { thoughtSignature: "c2ln" } },
  openrouter: { openrouter: { reasoning_details: [{ type: "reasoning.text", text: "Hm.", signature: "c2ln" }] } },
  "openai-compatible": undefined
}

const steps = fc.record({
  provider: keyOf(metadataOf),
  parts: partsOf(
    textPart,
    texts.map((text) => ({ type: "reasoning", text }))
  ),
  calls: fc.array(calls, { maxLength: 5 })
})

/** A prompt with a file that the provider doesn't take is rejected by design, so prompts hold none. */
const historiesWith = (...mediaTypes) => {
  const prompts = partsOf(textPart, filePart("text/plain", ...mediaTypes)).map((content) => ({ role: "user", content }))
  return fc.tuple(prompts, fc.array(fc.oneof(prompts, steps, steps), { maxLength: 5 })).map((turns) => turns.flat())
}

const messagesOf = (history, reader) => {
  const messages = history.flatMap((turn, step) => {
    if (turn.role === "user") return [turn]
    const { provider } = turn
    const metadata = provider === reader ? undefined : metadataOf[provider]
    const made = turn.calls.map((call, index) => ({ ...call, id: `call_0123456789abcdef0123_${step}_00${index}` }))
    const parts = [
      ...turn.parts,
      ...made.map(({ arguments: json, id, name }) => ({ type: "tool-call", id, name, arguments: json }))
    ]
    const message = { role: "assistant", provider, content: parts.map((part) => ({ ...part, metadata })) }
    const results = made.map(({ content, id, isError, name }) => ({ id, name, isError, content }))
    return results.length > 0 ? [message, { role: "tool", results }] : [message]
  })
  const again = { role: "user", content: [{ type: "text", text: "Go on." }] }
  return messages.at(-1).role === "assistant" ? [...messages, again] : messages
}

const roomy = { ...providers, ollama: ollama("qwen3-vl:8b", { window: 131_072 }) }

describe.each(Object.entries(roomy))("%s accepts", (name, provider) => {
  /** `send` makes one call, and gives the request as the model got it. */
  const open = async () => {
    const server = await standIn(provider, () => ({ text: "null" }))
    onTestFinished(server.close)
    const model = Models.make(provider.id, { apiKey, baseURL: server.baseURL })
    const send = async (request) => {
      const before = server.refusals.length
      const outcome = await Effect.runPromise(Effect.either(model.generate({ ...request, maxOutputTokens: 2000 })))
      // A text-only server can't be known for one until it refuses.
      const refusal = server.refusals.slice(before).find(({ rule }) => !["text only", "no json_schema"].includes(rule))
      if (refusal) throw new Error(`${refusal.rule}: ${refusal.message}`)
      if (outcome._tag === "Left") throw outcome.left
      return server.exchanges.at(-1).view
    }
    return { model, send }
  }
  const check = (property) => fc.assert(property, { seed, numRuns, endOnFailure: !process.env.STRICT_SEED })

  it("any tools and any output", async () => {
    const { send } = await open()
    await check(
      fc.asyncProperty(agents, async (agent) => {
        const { tools } = await send(await requestOf(agent))
        expect(tools.length).toBeGreaterThanOrEqual(Object.keys(agent.tools).length)
      })
    )
  })

  it("any history", async () => {
    const { model, send } = await open()
    const files = [
      ...(name === "textOnly" ? [] : ["image/png"]),
      ...(model.provider === "openai-compatible" ? [] : ["application/pdf"])
    ]
    const offers = fc.constantFrom({}, { look: { library: "effect", shape: ["struct", "string", "string"] } })
    await check(
      fc.asyncProperty(historiesWith(...files), offers, texts, async (history, tools, instructions) => {
        const messages = messagesOf(history, model.provider)
        const view = await send({ ...(await requestOf({ tools })), instructions, messages })
        expect(resultsIn(view)).toHaveLength(history.flatMap((turn) => turn.calls ?? []).length)
      })
    )
  })
})
