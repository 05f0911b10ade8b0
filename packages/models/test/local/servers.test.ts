import { Tool } from "@effect-swarm/core"
import { Deferred, Effect, Schedule, Schema } from "effect"
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest"
import { llamaCpp, modelName, modelServers, ollama } from "../../../../test-support/local/modelServers.ts"
import { proxyTo } from "../../../../test-support/local/proxy.ts"
import { replies as script } from "../../../../test-support/local/tinyModel.ts"
import { modelOn, ownServer, runAgent } from "./support.ts"

const answer = script.answer.join("")

const Summary = Schema.Struct({ title: Schema.String, summary: Schema.String, topics: Schema.Array(Schema.String) })
const summary = JSON.parse(script.json.join(""))

/** The one tool that the tiny model calls. It calls again for as long as a result starts with "More". */
const reading = (...pages) => {
  const paths = []
  const execute = ({ path }) => pages[paths.push(path) - 1]
  const parameters = Schema.Struct({ path: Schema.String })
  return { paths, tools: { read_file: Tool.make({ description: "Reads a file.", parameters, execute }) } }
}

const prose = (bytes) => "".padEnd(bytes, "The people of the town came to the market for bread, and then went home. ")

const eightPages = Array.from({ length: 8 }, (_, index) => `${index < 7 ? "More follows." : "The end."} ${prose(3000)}`)

/** With these, a task that starts with "Count" goes on for tens of thousands of tokens. */
const roomy = { window: 32_768 }
const longReply = { maxOutputTokens: 300_000 }

/** Kills something at the reply's first token, and starts the server anew before the usual retry. */
const survives = async (server, kill) => {
  const restart = Effect.promise(() => server.restart({ replies: { count: ["Three sheep", " in all."] } }))
  const retry = modelOn(server).retry.pipe(Schedule.tapInput(() => restart))
  let tokens = 0
  const onToken = () => void (tokens++ === 0 && kill())
  const { failures, task } = await runAgent({ model: modelOn(server, { ...longReply, retry }) }, "Count.", { onToken })
  expect(failures).toMatchObject([{ _tag: "ModelReplyLost" }])
  expect(task).toMatchObject({
    status: "completed",
    result: { output: "Three sheep in all." },
    usage: { modelCalls: 2, unknown: { modelCalls: 1 } }
  })
}

for (const kind of modelServers) {
  describe.runIf(kind.installed(`The tests on ${kind.name}`))(`an agent on ${kind.name}`, () => {
    let server
    beforeAll(async () => void (server = await kind.start(roomy)))
    afterAll(() => server?.stop())

    it("gives typed output at once, though its model would rather write prose", async () => {
      const { task } = await runAgent({ model: modelOn(server), output: Summary }, "Summarise tea.")
      expect(task).toMatchObject({ status: "completed", result: { output: summary }, usage: { modelCalls: 1 } })
    })

    it("gives a typed list, with a pattern that the server's grammar can't hold", async () => {
      const Digits = Schema.String.pipe(Schema.maxLength(5000), Schema.pattern(/^(?:\d)*$/))
      const output = Schema.Array(Schema.Struct({ year: Schema.Int, code: Digits })).pipe(Schema.minItems(1))
      const { failures, task } = await runAgent({ model: modelOn(server), output }, "List the years.")
      expect(failures).toEqual([])
      expect(task).toMatchObject({ status: "completed", result: { output: [{ year: 1, code: "" }] } })
    })

    it("calls a tool, and then gives typed output", async () => {
      const { paths, tools } = reading("Tea.")
      const { task } = await runAgent({ model: modelOn(server), tools, output: Summary }, "Summarise a.md.")
      expect(paths).toEqual(["a.md"])
      expect(task).toMatchObject({ status: "completed", result: { output: summary } })
    })

    for (const streamed of [false, true]) {
      const how = streamed ? "streamed" : "whole"

      it(`calls a tool until its result says to stop, and answers, ${how}`, async () => {
        const { paths, tools } = reading("More follows.", "The end.")
        const pieces = []
        const onToken = streamed ? ({ text }) => void pieces.push(text) : undefined
        const { task } = await runAgent({ model: modelOn(server), tools }, "Read a.md.", { onToken })
        expect(paths).toEqual(["a.md", "a.md"])
        expect(task).toMatchObject({ status: "completed", result: { output: answer }, usage: { modelCalls: 3 } })
        expect(pieces).toEqual(streamed ? script.answer : [])
      })

      it(`records and prices the tokens that the server counts, ${how}`, async () => {
        const content = prose(400)
        const body = JSON.stringify({ model: modelName, messages: [{ role: "user", content }] })
        const { usage } = await (await fetch(`${server.baseURL}/chat/completions`, { method: "POST", body })).json()
        const model = modelOn(server, { price: { input: 1, output: 10 } })
        const { task } = await runAgent({ model }, content, { onToken: streamed ? () => {} : undefined })
        expect(task.usage).toMatchObject({
          inputTokens: usage.prompt_tokens,
          outputTokens: script.answer.length + 1,
          cacheReadTokens: kind === llamaCpp ? usage.prompt_tokens - 1 : 0,
          usd: (usage.prompt_tokens + 10 * usage.completion_tokens) / 1e6,
          unknown: { modelCalls: 0 }
        })
      })
    }

    it("tells a model that reads no images of a tool's image, and refuses a prompt with one", async () => {
      const image = { type: "file", mediaType: "image/png", data: new Uint8Array(90) }
      const { failures, task } = await runAgent(
        { model: modelOn(server), tools: reading(Tool.content([image])).tools },
        "Read."
      )
      expect([failures, task.result]).toEqual([[], { output: answer }])
      const asked = await runAgent({ model: modelOn(server) }, [image, { type: "text", text: "What is this?" }])
      expect(asked.task.error).toMatchObject({ _tag: "ModelRejected", message: expect.stringContaining("only text") })
    })

    it("hangs up when its run is cancelled in mid-reply", async () => {
      const [own, writing] = [await ownServer(kind, roomy), Effect.runSync(Deferred.make())]
      const { replies, task } = await runAgent({ model: modelOn(own, longReply) }, "Count.", {
        onToken: () => Deferred.succeed(writing, undefined),
        during: (run) => Effect.andThen(Deferred.await(writing), run.cancel())
      })
      expect([task.status, replies]).toEqual(["cancelled", []])
      // Now and then Ollama answers nothing more after a client has left, so only its log can tell.
      if (kind === ollama) return expect.poll(own.log, { timeout: 10_000 }).toMatch(/POST +"\/v1\/chat\/completions"/)
      expect((await runAgent({ model: modelOn(own) }, "What is tea?")).task.result).toEqual({ output: answer })
      await expect.poll(own.log, { timeout: 30_000 }).toContain("cancel task")
    })

    it("keeps its task through eight pages of 3 kB in a window of 4k, which its model learns", async () => {
      const model = modelOn(await ownServer(kind))
      const { paths, tools } = reading(...eightPages)
      const { task } = await runAgent({ model, tools }, "Read every page.")
      expect(task).toMatchObject({ status: "completed", result: { output: answer }, trimmed: true })
      expect(paths).toHaveLength(8)
      expect(model.contextWindow).toBe(4096)

      const huge = await runAgent({ model, tools: reading(prose(40_000)).tools }, "Read the long page.")
      expect(huge.task).toMatchObject({ status: "completed", result: { output: answer }, trimmed: true })
    })

    it("asks again and completes after the server is killed in mid-reply", async () => {
      const own = await ownServer(kind, roomy)
      await survives(own, own.crash)
    })

    if (kind === ollama) {
      it("keeps its task behind a proxy that hides the window, which its model measures", async () => {
        const own = await ownServer(kind, { window: 3072 })
        const model = modelOn(
          await proxyTo({ onTestFinished }, own, ({ url }) => (url.startsWith("/v1/") ? "pass" : "hide"))
        )
        const { task } = await runAgent({ model, tools: reading(...eightPages).tools }, "Read every page.")
        expect(task).toMatchObject({ status: "completed", result: { output: answer }, trimmed: true })
        expect(model.contextWindow).toBe(3072)
      })

      it("takes no half reply for an answer when the model's process dies, though the stream ends cleanly", async () => {
        const own = await ownServer(kind, roomy)
        await survives(own, own.crashChildren)
      })
    }

    if (kind === llamaCpp) {
      it("trims and goes on when the server counts more tokens than were estimated, and refuses", async () => {
        const model = modelOn(await ownServer(kind, { bytesOnly: true }), { maxOutputTokens: 100 })
        const { paths, tools } = reading(`More follows. ${prose(2500)}`, prose(2500))
        const { failures, task } = await runAgent({ model, tools }, "Read every page.")
        expect(failures).toContainEqual(expect.objectContaining({ _tag: "ContextOverflow" }))
        expect(task).toMatchObject({ status: "completed", result: { output: answer }, trimmed: true })
        expect(paths).toHaveLength(2)
      })
    }
  })
}
