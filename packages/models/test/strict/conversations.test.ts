import { Agent, MemoryStore, Swarm, Tool } from "@effect-swarm/core"
import { createAnthropic } from "ai-sdk-7-anthropic"
import { createGoogleGenerativeAI } from "ai-sdk-7-google"
import { createOpenAI } from "ai-sdk-7-openai"
import { createOpenAICompatible } from "ai-sdk-7-openai-compatible"
import { Deferred, Effect, Schedule, Schema } from "effect"
import { beforeEach, describe, expect, it, onTestFinished } from "vitest"
import {
  apiKey,
  canCall,
  conform,
  filesIn,
  ollama,
  providers,
  resultsIn,
  standIn,
  textsIn
} from "../../../../test-support/providers/index.ts"
import { Models } from "../../src/index.ts"

const names = Object.keys(providers)
const compatible = ["ollama", "mistral", "textOnly"]
const bindsThinking = ["fable", "routedClaude"]
const enforcesOutputWithTools = ["sonnet", "fable", "gpt", "gemini3"]
const optionsOf = { sonnet: { providerOptions: { anthropic: { thinking: { type: "enabled", budgetTokens: 1024 } } } } }

const key = { scope: "test", runId: "run" }
const question = "What is the weather?"
const task = { id: "task", agent: "a", prompt: question, replay: "safe" }

const weather = Tool.make({
  description: "The weather in a city.",
  parameters: Schema.Struct({ city: Schema.String }),
  idempotent: true,
  execute: ({ city }) => `Sunny in ${city}`
})
const returning = (result) => ({ weather: { ...weather, execute: () => result } })

const call = (city) => ({ name: "weather", arguments: JSON.stringify({ city }) })
const asks = (...cities) => ({ reasoning: `I need ${cities}.`, calls: cities.map(call) })
const says = (text) => ({ reasoning: "I know now.", text })
const reports = (view) => says(resultsIn(view).join("; "))

/** A script of one reply, or one function of the request, for each step. */
const inTurn =
  (...replies) =>
  (view) => {
    const reply = replies.shift() ?? says("I was asked once too often.")
    return typeof reply === "function" ? reply(view) : reply
  }

/** Writes a typed answer in the form that the request holds the model to. */
const answers = (value) => (view) => {
  const tool = canCall(view) && view.tools.find(({ name }) => name !== "weather")
  if (tool) return { calls: [{ name: tool.name, arguments: JSON.stringify(conform(value, tool.parameters)) }] }
  return says(JSON.stringify(conform(value, view.output?.schema)))
}

/** The models that are also tried through AI SDK 7. */
const sdk7 = {
  fable: createAnthropic,
  gpt: createOpenAI,
  gemini3: createGoogleGenerativeAI,
  mistral: (connection) => createOpenAICompatible({ ...connection, name: "mistral", supportsStructuredOutputs: true })
}

const throughSdk7 =
  (name) =>
  (id, { baseURL, apiKey, ...options }) =>
    Models.fromAiSdk(sdk7[name]({ baseURL, apiKey })(id.split(":")[1]), options)

const serve = async (name, script, provider = providers[name], make = Models.make) => {
  const server = await standIn(provider, script)
  onTestFinished(server.close)
  const { baseURL } = server
  const model = (options) =>
    make(provider.id, { apiKey, baseURL, retry: Schedule.stop, ...optionsOf[name], ...options })
  return { ...server, model }
}

const outputsOf = (snapshot) => snapshot.tasks.map(({ error, result }) => error ?? result?.output)

/** A text-only server can't be known for one until it refuses. */
const expectNoRefusal = ({ refusals }) => {
  const refusal = refusals.find(({ rule }) => !["text only", "no json_schema"].includes(rule))
  expect(refusal?.rule, refusal?.message).toBeUndefined()
}

const signaturesOf = (exchanges) =>
  exchanges.flatMap(({ reply, signature }) => (signature && (reply.calls || reply.text) ? [signature] : []))

/** Each request holds the signatures of the replies before it, or of the latest few. */
const expectSignaturesBack = (exchanges, latest = Infinity) => {
  for (const [index, { view }] of exchanges.entries())
    expect(view.signatures, `the signatures in request ${index}`).toEqual(
      expect.arrayContaining(signaturesOf(exchanges.slice(Math.max(0, index - latest), index)))
    )
}

const fileOf = (mediaType, start) => ({
  type: "file",
  mediaType,
  data: Uint8Array.from(Buffer.from(start.padEnd(90, "x"), "latin1"))
})
const png = fileOf("image/png", "\x89PNG\r\n\x1a\n")
const pdf = fileOf("application/pdf", "%PDF-1.4\n")
const text = (text) => ({ type: "text", text })

const page = "The wind was calm, and the sky was clear. ".repeat(72)

/** Reads some pages, one in each step, and then tells whether it still knows its task. */
const reader = (pages) => {
  let read = 0
  return (view) => {
    if (!textsIn(view).join().includes(question)) return says("I have lost the task.")
    return read < pages ? asks(`city ${read++}`) : says("Calm.")
  }
}

const Forecast = Schema.Struct({
  city: Schema.String,
  degrees: Schema.Int,
  warning: Schema.optional(Schema.String),
  wind: Schema.optional(Schema.Struct({ speed: Schema.Number, gusts: Schema.optional(Schema.Number) }))
})
const forecast = { city: "Oslo", degrees: 3, wind: { speed: 2.5 } }
const anObject = ["an object with optional fields", Forecast, forecast]
const aList = ["a list", Schema.Array(Forecast), [forecast, { city: "Bergen", degrees: 5, warning: "Rain" }]]

describe.each(["whole", "streamed"])("%s", (mode) => {
  let shown
  beforeEach(() => void (shown = ""))

  /** Each mode takes one of two variants, since all of them take twice as long. STRICT_ALL=1 runs all. */
  const either = (whole, streamed) => (process.env.STRICT_ALL ? [whole, streamed] : [{ whole, streamed }[mode]])

  /** Stands for one process, which leaves its runs as a crash would. */
  const inProcess = (agents, use) => {
    const Definition = Swarm.define({
      name: "strict",
      agents: Object.fromEntries(
        Object.entries(agents).map(([name, agent]) => [
          name,
          Agent.make({ instructions: "Be brief.", tools: { weather }, ...agent })
        ])
      ),
      drainGrace: 0,
      ...(mode === "streamed" && { onToken: ({ text }) => void (shown += text) })
    })
    return Effect.flatMap(Definition, use).pipe(Effect.provide(Definition.layer))
  }
  const onOneStore = (effect) => Effect.runPromise(Effect.provide(effect, MemoryStore.layer))
  const finish = (agents, tasks = [task]) =>
    onOneStore(inProcess(agents, (swarm) => Effect.flatMap(swarm.run({ ...key, tasks }), (run) => run.result)))

  /** `stall` is a step that is never answered. `across` ends the first process there, and resumes in another. */
  const crash = () => {
    const reached = Effect.runSync(Deferred.make())
    const stall = () => new Promise(() => Deferred.unsafeDone(reached, Effect.void))
    const across = (before, after, tasks = [task]) =>
      onOneStore(
        Effect.andThen(
          inProcess(before, (swarm) =>
            Effect.flatMap(swarm.run({ ...key, tasks }), (run) => Effect.race(Deferred.await(reached), run.result))
          ),
          inProcess(after, (swarm) => Effect.flatMap(swarm.resume(key), (run) => run.result))
        )
      )
    return { stall, across }
  }

  describe.each([
    ...names.map((name) => [name, "by its id", Models.make]),
    ...Object.keys(sdk7).map((name) => [name, "through AI SDK 7", throughSdk7(name)])
  ])("%s %s", (name, _, make) => {
    const own = (script, provider) => serve(name, script, provider, make)

    /** Runs one task, in which nothing may be refused and every signature must go back. */
    const converse = async (script, agent = {}, prompt = question) => {
      const server = await serve(
        name,
        script,
        name === "ollama" ? ollama("qwen3-vl:8b", { window: 32_768 }) : undefined
      )
      const snapshot = await finish({ a: { model: server.model(), ...agent } }, [{ ...task, prompt }])
      expectNoRefusal(server)
      expectSignaturesBack(server.exchanges)
      expect(server.exchanges.filter(({ isStreamed }) => isStreamed !== (mode === "streamed"))).toEqual([])
      return { output: outputsOf(snapshot)[0], view: server.exchanges.at(-1)?.view, exchanges: server.exchanges }
    }

    it("makes twelve calls in one step, and then calls that share an id", async () => {
      const cities = [..."ABCDEFGHIJKLMNO"]
      const twelve = { ...asks(...cities.slice(0, 12)), text: "Let me look." }
      const repeats = [asks("M", "N"), asks("O")].map((reply) => ({ ...reply, repeatsId: true }))
      const { exchanges, output } = await converse(inTurn(twelve, ...repeats, reports))
      expect(output).toBe(cities.map((city) => `Sunny in ${city}`).join("; "))
      const isCached = JSON.stringify(exchanges[1].body.messages ?? []).includes("cache_control")
      expect(isCached).toBe(providers[name].id.includes("claude"))
    })

    it("goes on after bad arguments and an invented tool", async () => {
      const calls = [
        ...['{"city": "Os', '{"city": 7}', "[]"].map((json) => ({ name: "weather", arguments: json })),
        { name: "functions.look up", arguments: "{}" },
        call("Oslo")
      ]
      const { output, view } = await converse(inTurn({ ...asks(), calls }, says("Sunny.")))
      expect(output).toBe("Sunny.")
      expect(resultsIn(view).map((result) => result.includes("Sunny"))).toEqual([false, false, false, false, true])
    })

    it("takes from tools a PNG alone, a PDF, and a PNG between texts", async () => {
      const parts = { A: [png], B: [text("A report."), pdf], C: [text("North."), png, text("South.")] }
      const tools = { weather: { ...weather, execute: ({ city }) => Tool.content(parts[city]) } }
      const { output, view } = await converse(inTurn(asks("A", "B"), asks("C"), says("Seen.")), { tools })
      const taken = name === "textOnly" ? [] : compatible.includes(name) ? [png, png] : [png, pdf, png]
      expect(output).toBe("Seen.")
      expect(filesIn(view)).toEqual(taken.map((file) => file.mediaType))
      expect(resultsIn(view)).toEqual([/^/, /A report/, /North.*South/s].map((text) => expect.stringMatching(text)))
      for (const { data } of [png, pdf])
        expect(textsIn(view).join()).not.toContain(Buffer.from(data).toString("base64"))
    })

    it("sends half an emoji as well-formed text", async () => {
      const half = "Well done 🎉🎉".slice(0, 11)
      const agent = { instructions: half, tools: returning(half) }
      const { output, view } = await converse(inTurn(asks("Oslo"), says("Thanks.")), agent, half)
      expect(output).toBe("Thanks.")
      for (const sent of [view.system, ...textsIn(view)]) expect(sent).toMatch(/^Well done \P{Surrogate}*$/u)
    })

    it.each(either(["maxSteps", { maxSteps: 2 }], ["stopWhen", { stopWhen: () => true }]))(
      "gets an answer at the last step of %s, from a model that calls while it can",
      async (_, limit) => {
        const { output } = await converse((view) => (canCall(view) ? asks("Oslo") : reports(view)), limit)
        expect(output).toBe("Sunny in Oslo")
      }
    )

    it.each(either(["nothing", {}], ["only reasoning", { reasoning: "That is all." }]))(
      "asks again when a result is followed by %s",
      async (_, silence) => {
        const { output, view } = await converse(inTurn(asks("Oslo"), silence, reports))
        expect(output).toBe("Sunny in Oslo")
        const isEmpty = ({ calls, role, texts }) => role === "assistant" && calls.length === 0 && !texts.join("").trim()
        expect(view.turns.filter(isEmpty)).toEqual([])
      }
    )

    it.each(either(anObject, aList))("answers with %s, without tools", async (_, schema, value) => {
      const { output, view } = await converse(inTurn(answers(value)), { output: schema, tools: {} })
      expect(output).toEqual(value)
      if (mode === "streamed") expect(JSON.parse(shown)).toMatchObject(value)
      if (name !== "textOnly") expect(view.output?.isEnforced, "the schema is enforced").toBe(true)
    })

    it.each(either(aList, anObject))("answers with %s, after a call", async (_, schema, value) => {
      const first = (view) => (canCall(view) ? asks("Oslo") : says("I can't call a tool."))
      const { output, view } = await converse(inTurn(first, answers(value)), { output: schema })
      expect([output, resultsIn(view)]).toEqual([value, ["Sunny in Oslo"]])
      if (enforcesOutputWithTools.includes(name)) expect(view.output?.isEnforced, "the schema is enforced").toBe(true)
    })

    it("trims a conversation to a small window", async () => {
      const server = await own(reader(3))
      const model = server.model({ contextWindow: 2500, maxOutputTokens: 1100 })
      const snapshot = await finish({ a: { model, tools: returning(page) } })
      expectNoRefusal(server)
      expect([outputsOf(snapshot), snapshot.tasks[0].trimmed]).toEqual([["Calm."], true])
      // Trimming changes what bound thinking was bound to.
      const isWhole = ({ view }, index) => resultsIn(view).length === index
      expectSignaturesBack(bindsThinking.includes(name) ? server.exchanges.filter(isWhole) : server.exchanges, 1)
    })

    it.each(
      either(["other instructions", {}, { instructions: "Be thorough." }], ["a forced answer", { maxSteps: 2 }, {}])
    )("continues a conversation with %s", async (_, first, second) => {
      const server = await own(inTurn(asks("A"), reports, asks("B"), reports))
      const agents = { a: { model: server.model(), ...first }, b: { model: server.model(), ...second } }
      const snapshot = await finish(agents, [
        task,
        { id: "then", agent: "b", prompt: "And?", continues: { taskId: task.id } }
      ])
      expectNoRefusal(server)
      expect(outputsOf(snapshot)).toEqual(["Sunny in A", "Sunny in A; Sunny in B"])
      expectSignaturesBack(server.exchanges.slice(bindsThinking.includes(name) ? 2 : 0))
    })

    it("carries on after a crash between steps", async () => {
      const { across, stall } = crash()
      const server = await own(inTurn(asks("A", "B"), stall, reports))
      const snapshot = await across({ a: { model: server.model() } }, { a: { model: server.model() } })
      expectNoRefusal(server)
      expect(outputsOf(snapshot)).toEqual(["Sunny in A; Sunny in B"])
      expectSignaturesBack(server.exchanges)
    })

    const neighbours = [-1, 1].map((step) => names.at((names.indexOf(name) + step) % names.length))

    it.each(either(...neighbours))("hands over to %s between steps, and takes the conversation back", async (other) => {
      const { across, stall } = crash()
      const first = await own(inTurn(asks("A", "B"), stall, reports))
      const second = await serve(other, inTurn(asks("C"), reports))
      const b = { model: first.model() }
      const snapshot = await across({ a: b, b }, { a: { model: second.model() }, b }, [
        task,
        { id: "then", agent: "b", prompt: "Again?", continues: { taskId: task.id } }
      ])
      for (const server of [first, second]) expectNoRefusal(server)
      expect(outputsOf(snapshot)).toEqual(Array(2).fill("Sunny in A; Sunny in B; Sunny in C"))
      for (const server of [first, second]) expectSignaturesBack(server.exchanges)
    })
  })

  it("GPT's commentary stays in the history, and out of the output", async () => {
    const reply = { ...says("Oslo"), commentary: "I will check the map first." }
    const server = await serve("gpt", () => reply)
    const then = { id: "then", agent: "a", prompt: "And?", continues: { taskId: task.id } }
    const snapshot = await finish({ a: { model: server.model() } }, [task, then])
    expectNoRefusal(server)
    expect(outputsOf(snapshot)).toEqual(["Oslo", "Oslo"])
    expect(server.exchanges[1].body.input.flatMap((item) => item.phase ?? [])).toEqual(["commentary", "final_answer"])
  })

  it("Ollama's model sees the types that a Schema gives by reference", async () => {
    const Place = Schema.Struct({ city: Schema.String }).annotations({ identifier: "Place" })
    const parameters = Schema.Struct({ year: Schema.Int, day: Schema.Date, id: Schema.UUID, place: Place })
    const server = await serve("ollama", () => says("Fine."))
    await finish({ a: { model: server.model(), tools: { weather: { ...weather, parameters } } } })
    expect(server.exchanges[0].view.tools[0].parameters.properties).toMatchObject({
      year: { type: "integer" },
      day: { type: "string" },
      id: { type: "string" },
      place: { type: "object", properties: { city: { type: "string" } } }
    })
  })

  it("Ollama's window is learnt, so the task stays in the prompt", async () => {
    const server = await serve("ollama", reader(8))
    expect(outputsOf(await finish({ a: { model: server.model(), tools: returning(page) } }))).toEqual(["Calm."])
  })

  it("a prompt that Ollama cut gives no answer, even where only the task is gone and nothing tells the window", async () => {
    const read = reader(8)
    const script = (view) => (view.tools.length === 0 ? says("A") : read(view))
    const server = await serve("ollama", script, ollama("qwen3-vl:8b", { ps: false }))
    const model = server.model()
    const snapshot = await finish({ a: { model, tools: returning(page) } })
    expect(server.exchanges.map(({ reply }) => reply.text)).toContain("I have lost the task.")
    expect([outputsOf(snapshot), model.contextWindow]).toEqual([["Calm."], 4096])
  })

  it.each(["gemini3", "routedGemini"])("%s calls a tool whose name starts with a digit", async (name) => {
    const first = ({ tools }) => ({ calls: [{ ...call("Oslo"), name: tools[0].name }] })
    const server = await serve(name, inTurn(first, reports))
    const snapshot = await finish({ a: { model: server.model(), tools: { "3d-view": weather }, maxSteps: 2 } })
    expectNoRefusal(server)
    expect(outputsOf(snapshot)).toEqual(["Sunny in Oslo"])
  })
})
