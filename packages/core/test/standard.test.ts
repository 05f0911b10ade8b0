import { Agent, Reducer, Swarm, Tool } from "@effect-swarm/core"
import { toStandardJsonSchema } from "@valibot/to-json-schema"
import { type } from "arktype"
import { Schema } from "effect"
import * as v from "valibot"
import { describe, expect, it } from "vitest"
import { z } from "zod"
import {
  acting,
  approve,
  ask,
  call,
  entry,
  gate,
  journal,
  key,
  never,
  open,
  outputOf,
  rejection,
  resultsIn,
  textOf,
  tool
} from "./defaults/support.ts"

const random = () => crypto.randomUUID()
const double = (n) => n * 2
const toDate = (text) => new Date(text)
const seconds = () => Math.floor(Date.now() / 1000)
const coin = () => (Math.random() < 0.5 ? "a" : "b")
const day = "2026-01-02T00:00:00.000Z"

/** The same schemas in each library. Each `id` is a random default. */
const libraries = {
  Zod: {
    plain: z.object({ name: z.string(), dryRun: z.boolean().optional() }),
    doubled: z.object({ n: z.number().transform(double) }),
    defaulted: z.object({ name: z.string(), id: z.string().default(random) }),
    mixed: z.object({
      at: z.string().transform(toDate),
      n: z.number().default(1).transform(double),
      items: z.array(z.object({ id: z.string().default(random) }))
    }),
    renamed: z
      .object({ first: z.string(), last: z.string() })
      .transform(({ first, last }) => ({ name: `${first} ${last}` }))
  },
  Valibot: {
    plain: v.object({ name: v.string(), dryRun: v.optional(v.boolean()) }),
    doubled: toStandardJsonSchema(v.object({ n: v.pipe(v.number(), v.transform(double)) })),
    defaulted: toStandardJsonSchema(v.object({ name: v.string(), id: v.optional(v.string(), random) })),
    mixed: v.object({
      at: v.pipe(v.string(), v.transform(toDate)),
      n: v.pipe(v.optional(v.number(), 1), v.transform(double)),
      items: v.array(v.object({ id: v.optional(v.string(), random) }))
    }),
    renamed: v.pipe(
      v.object({ first: v.string(), last: v.string() }),
      v.transform(({ first, last }) => ({ name: `${first} ${last}` }))
    )
  },
  ArkType: {
    plain: type({ name: "string", "dryRun?": "boolean", "+": "delete" }),
    doubled: type({ n: type("number").pipe(double) }),
    defaulted: type({ name: "string", id: type("string").default(random) }),
    mixed: type({
      at: type("string").pipe(toDate),
      n: type("number").pipe(double).default(1),
      items: type({ id: type("string").default(random) }).array()
    }),
    renamed: type({ first: "string", last: "string" }).pipe(({ first, last }) => ({ name: `${first} ${last}` }))
  }
}

/** Sends a value through a context, an input and an output. It gives what each reader got, and what was stored of each. */
const through = async (schema, given) => {
  const seen = { context: [], input: [], output: [] }
  const source = Reducer.make({
    input: schema,
    output: schema,
    retry: { attempts: 2, delay: 0 },
    execute: (_, { attempt, context, input }) => {
      seen.context.push(context)
      seen.input.push(input)
      if (attempt === 1) throw new Error("Again.")
      return given
    }
  })
  const reader = { execute: (results, context) => void seen.output.push(results.a.output, context.outputOf(a)) }
  const swarm = (await open()).swarm({ context: schema, reducers: { source, reader } })
  const a = swarm.task({ id: "a", reducer: "source", input: given })
  await swarm.finish([a, { id: "b", reducer: "reader", dependsOn: [a] }], { context: given })
  const snapshot = await swarm.get(key)
  seen.context.push(snapshot.run.context)
  seen.input.push(entry(snapshot, "a").task.input)
  seen.output.push(Swarm.outputOf(snapshot, a))
  const events = await journal(swarm)
  const [context, { input }, output] = await swarm.bodies(
    key,
    ["run.started", "task.created", "task.completed"].map(
      (wanted) => events.find(({ type }) => type === wanted).sequence
    )
  )
  return { seen: Object.values(seen), stored: [context, input, output] }
}

/** Expects three reads of each to be the same, and like `read`. */
const expectThrough = async (schema, given, { read, stored }) => {
  const result = await through(schema, given)
  for (const reads of result.seen) {
    expect(reads[0]).toEqual(read)
    expect(reads).toEqual([reads[0], reads[0], reads[0]])
  }
  expect(result.stored).toEqual([stored, stored, stored])
}

const refusalOf = async (input, given) => {
  const swarm = (await open()).swarm({ reducers: { r: { input, execute: () => 1 } } })
  return (await rejection(swarm.finish([{ id: "a", reducer: "r", input: given }]))).message
}

const id = expect.stringMatching(/^[\da-f-]{36}$/)

describe.each(Object.entries(libraries))("with %s", (_name, { defaulted, doubled, mixed, plain, renamed }) => {
  it("a plain output is stored, without the fields that it drops", () =>
    expectThrough(plain, { name: "a", password: "x" }, { read: { name: "a" }, stored: { name: "a" } }))

  it("a transform applies once", () => expectThrough(doubled, { n: 2 }, { read: { n: 4 }, stored: { n: 2 } }))

  it("a transform to another shape stores its input", () =>
    expectThrough(renamed, { first: "A", last: "B" }, { read: { name: "A B" }, stored: { first: "A", last: "B" } }))

  it("a random default is the same on every read", () =>
    expectThrough(defaulted, { name: "a" }, { read: { name: "a", id }, stored: { name: "a", id } }))

  it("so it is beside transforms, one of which has a default too", () =>
    expectThrough(mixed, Object.freeze({ at: day, items: [{}, { id: "own" }] }), {
      read: { at: toDate(day), n: 2, items: [{ id }, { id: "own" }] },
      stored: { at: day, items: [{ id }, { id: "own" }] }
    }))

  it("a misfit is refused with its path", async () => {
    expect(await refusalOf(mixed, { at: day, items: [{ id: 1 }] })).toMatch(
      /input does not fit its Schema: items\.0\.id: /
    )
  })

  it("a slip in an optional field's name is refused", async () => {
    expect(await refusalOf(plain, { name: "a", dry_run: true })).toContain(
      "dry_run: is unexpected, and would be dropped. Write it as dryRun"
    )
  })

  it("an agent is shown outputs, and its hooks and readers get one answer", async () => {
    const seen = []
    const a = Agent.make({
      input: doubled,
      output: defaulted,
      tools: { act: Tool.make({ description: "", parameters: doubled, result: doubled, execute: (args) => args }) },
      verify: (output, { input }) => (seen.push(input, output), { status: "accepted" }),
      spawn: (output) => void seen.push(output)
    })
    const swarm = (await open()).swarm({
      agents: { a },
      reducers: { r: { output: doubled, execute: () => ({ n: 5 }) } },
      script: [call("act", { n: 10 }), { json: { name: 1 } }, { json: { name: "a" } }]
    })
    const snapshot = await swarm.finish([
      { id: "r", reducer: "r" },
      { ...ask[0], input: { n: 1 }, dependsOn: ["r"] }
    ])
    const [first, second, third] = swarm.requests
    expect(first.outputSchema).toMatchObject({ type: "object", required: ["name"] })
    expect(first.instructions).not.toContain("default")
    expect(textOf(first.messages[0].content)).toMatch(/<input>\n{"n":2}\n[^]*\n{"n":10}\n/)
    expect(resultsIn(second)).toEqual([{ isError: false, text: '{"n":40}' }])
    expect(textOf(third.messages.at(-1).content)).toContain("Your answer does not fit its Schema: name: ")
    const output = outputOf(snapshot, "t")
    expect(output).toEqual({ name: "a", id })
    expect(seen).toEqual([{ n: 2 }, output, output])
    expect((await swarm.conversation(key, "t")).at(-1)).not.toHaveProperty("output")
  })

  it("a later attempt gets a nested agent's stored answer and input, with their defaults", async () => {
    const seen = []
    const nested = Agent.make({
      input: defaulted,
      output: defaulted,
      verify: (_, { input }) => (seen.push(input), { status: "accepted" })
    })
    const execute = async (_, { attempt, generate, runAgent }) => {
      seen.push(
        await runAgent(nested, { prompt: "Go.", input: { name: "in" } }),
        await generate({ prompt: "Go.", output: doubled })
      )
      if (attempt === 1) throw new Error("Again.")
    }
    const swarm = (await open()).swarm({
      reducers: { r: { retry: { attempts: 2, delay: 0 }, execute } },
      script: [{ json: { name: "out" } }, { json: { n: 3 } }]
    })
    expect((await swarm.finish([{ id: "a", reducer: "r" }])).run.status).toBe("completed")
    expect(seen.slice(0, 3)).toEqual([{ name: "in", id }, { name: "out", id }, { n: 6 }])
    expect(seen.slice(3)).toEqual(seen.slice(0, 3))
  })

  it("the same job is the same, whatever its random defaults, and another is not", async () => {
    const swarm = (await open()).swarm({
      context: defaulted,
      reducers: { r: { input: defaulted, execute: (_, { input }) => input } }
    })
    const start = (more, input = { name: "a" }, context = { name: "a" }) =>
      swarm.finish([{ id: "a", reducer: "r", input }], { context, ...more })
    const first = await start({ requestId: "q" })
    expect(await start({ requestId: "q" })).toEqual(first)
    expect(await start({ ifExists: "resume" })).toEqual(first)
    expect((await rejection(start({ ifExists: "resume" }, { name: "b" }))).difference).toBe(
      'its task "a" has another input'
    )
    expect((await rejection(start({ ifExists: "resume" }, { name: "a" }, { name: "a", id: "own" }))).difference).toBe(
      "it has another context"
    )
    expect((await rejection(start({ requestId: "q" }, { name: "b" }))).message).toContain("used for another request")

    const fork = async (name) => (await swarm.fork(key, { requestId: "f", edits: { a: { input: { name } } } })).result
    expect(await fork("c")).toEqual(await fork("c"))
    expect((await rejection(fork("d"))).message).toContain("used for another request")
  })

  it("a person's output is checked whole, and may be sent twice", async () => {
    const world = await open()
    const started = gate()
    const reducers = {
      r: { output: mixed, execute: () => (started.open(), never()) },
      p: { output: plain, execute: never }
    }
    const dying = world.swarm({ reducers })
    await dying.run({
      ...key,
      tasks: [
        { id: "a", reducer: "r" },
        { id: "b", reducer: "p" }
      ]
    })
    await started
    await dying.close()
    const swarm = world.swarm({ reducers })
    await swarm.carryOn()
    expect((await rejection(swarm.answer(key, { taskOutputs: { b: { name: "a", extra: 1 } } }))).message).toContain(
      "extra: is unexpected"
    )
    const answer = () => swarm.answer(key, { taskOutputs: { a: { at: day, items: [{}] } } }, { requestId: "q" })
    expect([(await answer()).status, (await answer()).status]).toEqual(["accepted", "accepted"])
    expect(outputOf(await swarm.get(key), "a")).toEqual({ at: toDate(day), n: 2, items: [{ id }] })
  })

  it("a client's result is checked, and the model gets its output", async () => {
    const swarm = (await open()).swarm({
      agents: { a: { tools: { act: { description: "", result: doubled } } } },
      script: [call("act"), "done"]
    })
    const [{ toolCallId }] = (await swarm.finish(ask)).tasks[0].pendingClientCalls
    const give = (output) => swarm.carryOn({ clientToolResults: { t: [{ toolCallId, output }] } })
    expect((await rejection(give({ n: "1" })))._tag).toBe("RequestRefused")
    await give({ n: 1 })
    expect(resultsIn(swarm.requests[1])).toEqual([{ isError: false, text: '{"n":2}' }])
  })
})

describe("a Standard Schema", () => {
  it.each([
    [
      "a Date that it takes as text",
      z.object({ at: z.coerce.date() }),
      { at: toDate(day) },
      { at: toDate(day) },
      { at: day }
    ],
    ["a bigint", z.coerce.bigint(), 10n ** 20n, 10n ** 20n, "100000000000000000000"],
    ["a Set", z.array(z.string()).transform((items) => new Set(items)), ["a"], new Set(["a"]), ["a"]],
    [
      "bytes",
      z.object({ data: z.instanceof(Uint8Array) }),
      { data: Uint8Array.of(1) },
      { data: Uint8Array.of(1) },
      { data: Uint8Array.of(1) }
    ],
    ["a correction", z.string().trim(), " a ", "a", "a"],
    ["a default for all of it", z.string().default(random), undefined, id, id],
    [
      "a default from the clock",
      z.object({ at: z.coerce.date().default(() => new Date()) }),
      {},
      { at: expect.any(Date) },
      { at: expect.any(String) }
    ],
    [
      "a field that it drops beside a transform",
      z.object({ at: z.string().transform(toDate) }),
      { at: day, key: "secret" },
      { at: toDate(day) },
      { at: day }
    ],
    [
      "a part that it moves unread",
      z.object({ a: z.unknown() }).transform(({ a }) => ({ b: a, at: toDate(day) })),
      { a: { deep: [1] } },
      { b: { deep: [1] }, at: toDate(day) },
      { a: { deep: [1] } }
    ],
    [
      "the field __proto__",
      z.looseObject({ n: z.number().transform(double), rest: z.unknown() }),
      JSON.parse('{"n":1,"rest":{"__proto__":1}}'),
      JSON.parse('{"n":2,"rest":{"__proto__":1}}'),
      JSON.parse('{"n":1,"rest":{"__proto__":1}}')
    ],
    ["an Effect Schema that is one too", Schema.standardSchemaV1(Schema.Date), toDate(day), toDate(day), day]
  ])("keeps %s", (_, schema, given, read, stored) => expectThrough(schema, given, { read, stored }))

  const number = expect.any(Number)
  const rename = ({ created_at: createdAt }) => ({ createdAt })

  it.each([
    [
      "the time under another name",
      z.object({ created_at: z.number().default(seconds) }).transform(rename),
      {},
      { createdAt: number },
      { created_at: number }
    ],
    [
      "a given time that is its default too",
      z.object({ created_at: z.number().default(seconds) }).transform(rename),
      { created_at: seconds() },
      { createdAt: number },
      { created_at: number }
    ],
    [
      "a default with two values",
      z.object({
        arm: z
          .string()
          .default(coin)
          .transform((arm) => `${arm}!`)
      }),
      {},
      { arm: expect.stringMatching(/^[ab]!$/) },
      { arm: expect.stringMatching(/^[ab]$/) }
    ],
    [
      "a random default in each item, under another name",
      type({ id: type("string").default(random) })
        .pipe((item) => item.id)
        .array(),
      [{}, {}],
      [id, id],
      [{ id }, { id }]
    ],
    [
      "the time in place of null",
      v.object({ at: v.nullish(v.number(), seconds), n: v.pipe(v.number(), v.transform(double)) }),
      { at: null, n: 1 },
      { at: number, n: 2 },
      { at: number, n: 1 }
    ],
    [
      "the time in place of a misfit",
      z.object({ at: z.number().catch(seconds), n: z.number().transform(double) }),
      { at: "?", n: 1 },
      { at: number, n: 2 },
      { at: number, n: 1 }
    ],
    [
      "a time of now that was given",
      z.string().transform((text) => new Date(JSON.parse(text).at)),
      JSON.stringify({ at: new Date() }),
      expect.any(Date),
      expect.any(String)
    ],
    [
      "a value that a transform changes in place",
      type({ n: "number" }).pipe((value) => Object.assign(value, { n: value.n * 2 })),
      { n: 1 },
      { n: 2 },
      { n: 1 }
    ]
  ])("keeps %s", (_, schema, given, read, stored) => expectThrough(schema, given, { read, stored }))

  it("keeps what a transform has hidden in a function", async () => {
    const output = z.object({ vars: z.any() }).transform(({ vars }) => ({ greet: () => `Hi ${vars.name}` }))
    const swarm = (await open()).swarm({ reducers: { r: { output, execute: () => ({ vars: { name: "Ada" } }) } } })
    expect(outputOf(await swarm.finish([{ id: "a", reducer: "r" }]), "a").greet()).toBe("Hi Ada")
  })

  it("never shows a model the input in place of an output that JSON lacks", async () => {
    const input = z.object({
      card: z.string().transform((digits) => digits.slice(-4)),
      tags: z.array(z.string()).transform((tags) => new Set(tags))
    })
    const swarm = (await open()).swarm({ agents: { a: { input } }, script: ["done"] })
    await swarm.finish([{ ...ask[0], input: { card: "4111222233334444", tags: ["a"] } }])
    expect(textOf(swarm.requests[0].messages[0].content)).toContain('{"card":"4444","tags":["a"]}')
  })

  it("shows an approver the defaults that will run, and a model only those that stay", async () => {
    const ran = []
    const parameters = z.object({
      on: z.string().transform(toDate),
      all: z.boolean().default(true),
      id: z.string().default(random)
    })
    const swarm = await acting(
      tool((args) => void ran.push(args), { parameters, needsApproval: true }),
      [{ on: day }]
    )
    const waiting = await swarm.finish(ask)
    const [{ arguments: shown }] = waiting.tasks[0].pendingApprovals
    expect(shown).toEqual({ on: day, all: true, id })
    await swarm.carryOn(approve(waiting))
    expect(ran).toEqual([{ ...shown, on: toDate(day) }])
    expect(swarm.requests[0].tools[0].parameters.properties).toMatchObject({
      all: { default: true },
      id: expect.not.objectContaining({ default: id })
    })
  })

  it("reads an undefined output back", async () => {
    const swarm = (await open()).swarm({ reducers: { r: { output: z.void(), execute: () => {} } } })
    expect((await swarm.finish([{ id: "a", reducer: "r" }])).tasks[0].result).toStrictEqual({ output: undefined })
  })

  it("shows a model a field that is named default, and no random default", async () => {
    const output = z.object({ default: z.string().default(random) })
    const swarm = (await open()).swarm({ agents: { a: { output } }, script: ["{}"] })
    expect(outputOf(await swarm.finish(ask), "t")).toEqual({ default: id })
    expect(swarm.requests[0].outputSchema.properties).toEqual({ default: { type: "string" } })
  })

  const throwing = () => {
    throw new Error("No.")
  }

  it.each([
    [
      "a Date that it does not take as text",
      z.object({ at: z.date() }),
      { at: new Date(0) },
      /cannot be stored.*at: .*z\.coerce\.date/
    ],
    ["a Map", z.map(z.string(), z.string()), new Map(), /input is of type Map, which cannot be stored/],
    ["a random transform", z.object({}).transform(() => ({ id: random() })), {}, /would not read back the same: id: /],
    [
      "a default from the clock that cannot be stored",
      z.object({ at: z.date().default(() => new Date()) }),
      {},
      /would not read back the same: at: /
    ],
    ["an asynchronous check", z.string().refine(async () => true), "a", /its Schema is asynchronous/],
    ["a transform that throws", z.string().transform(throwing), "a", /a function in it threw: No\./],
    ["a Buffer, which comes back as a Uint8Array", z.instanceof(Buffer), Buffer.from("a"), /does not take it back/],
    [
      "a slip that is the name of an output's field",
      z.object({ dry_run: z.boolean().default(false) }).transform((o) => ({ dryRun: o.dry_run })),
      { dryRun: true },
      /Write it as dry_run/
    ],
    [
      "a hidden default from the clock",
      v.pipe(
        v.object({ at: v.optional(v.number(), seconds) }),
        v.transform(({ at }) => ({ made: at }))
      ),
      {},
      /would not read back the same: made: /
    ],
    [
      "a hidden default with two values",
      v.object({
        arm: v.pipe(
          v.optional(v.string(), coin),
          v.toUpperCase(),
          v.transform((arm) => `${arm}!`)
        )
      }),
      {},
      /would not read back the same: arm: /
    ],
    [
      "a value past the limit",
      z.string().transform((text) => new Set([text])),
      "a".repeat(17 * 2 ** 20),
      /the limit is 16/
    ]
  ])("refuses %s", async (_, schema, given, message) => expect(await refusalOf(schema, given)).toMatch(message))

  it.each([
    [v.object({ a: v.string() }), /toStandardJsonSchema/],
    [z.object({ at: z.date() }), /its output cannot be put to a model as JSON Schema: Date/]
  ])("with no JSON Schema is refused as an agent's output", (output, message) => {
    expect(() => Swarm.define({ name: "n", agents: { a: { output } } })).toThrow(message)
  })
})
