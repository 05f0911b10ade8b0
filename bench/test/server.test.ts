import { deflateSync } from "node:zlib"
import { describe, expect, it, onTestFinished } from "vitest"
import { answer, modelName, pieces, promptFor, toolName } from "../agents/script.ts"
import { listen } from "../agents/server.ts"
import { recordOf } from "../agents/tool.ts"

const start = async () => {
  const { origin, server } = await listen()
  onTestFinished(() => server.close().closeAllConnections())
  const post = (history: ReadonlyArray<object>, more: object = {}) =>
    fetch(`${origin}/v1/chat/completions`, {
      method: "POST",
      body: JSON.stringify({
        model: modelName,
        tools: [{ type: "function", function: { name: toolName, parameters: { properties: {} } } }],
        messages: [{ role: "system", content: "Look." }, { role: "user", content: promptFor(2) }, ...history],
        ...more
      })
    })
  return { post, counts: async () => (await fetch(`${origin}/counts`)).json() }
}

const call = (id: number) => ({ role: "assistant", tool_calls: [{ id: `c${id}` }] })

const result = (id: number) => ({ role: "tool", tool_call_id: `c${id}`, content: recordOf({ table: "orders", id }) })

describe("the benchmark's model server", () => {
  it("asks for each record in turn, and then answers", async () => {
    const { counts, post } = await start()
    const choiceAfter = async (...history: ReadonlyArray<object>) =>
      JSON.parse(await (await post(history)).text()).choices[0]

    const second = await choiceAfter(call(0), result(0))
    expect(JSON.parse(second.message.tool_calls[0].function.arguments).id).toBe(1)
    expect(await choiceAfter(call(0), result(0), call(1), result(1))).toEqual({
      index: 0,
      message: { role: "assistant", content: answer },
      finish_reason: "stop"
    })
    expect(await counts()).toEqual({ whole: 2, streamed: 0, probes: 0, refused: 0 })
  })

  it("streams a reply's text in 50 events, and then its call", async () => {
    const { counts, post } = await start()
    const lines = (await (await post([], { stream: true })).text()).trim().split("\n\n")
    expect(lines.pop()).toBe("data: [DONE]")
    const deltas = lines.map((line) => JSON.parse(line.slice("data: ".length)).choices[0].delta)
    expect(deltas.slice(0, 50).map(({ content }) => content)).toEqual(pieces)
    expect(deltas[50].tool_calls[0].function.name).toBe(toolName)
    expect(await counts()).toMatchObject({ whole: 0, streamed: 1 })
  })

  it.each([
    ["a call with no result", [call(0)], {}, "has no result"],
    ["a result for another call", [call(0), result(1)], {}, "has no result"],
    ["a result with no call", [result(0)], {}, "not a reply"],
    ["a history whose start was dropped", [call(1), result(1)], {}, "not its record"],
    ["a result that was cut", [call(0), { ...result(0), content: "Record 0: …" }], {}, "not its record"],
    ["a request without the tool", [], { tools: [] }, "not declared"],
    ["another model", [], { model: "other" }, "no model"]
  ])("refuses %s", async (_, history, more, reason) => {
    const { counts, post } = await start()
    const response = await post(history, more)
    expect([response.status, await response.text()]).toEqual([400, expect.stringContaining(reason)])
    expect(await counts()).toMatchObject({ whole: 0, refused: 1 })
  })
})

it("gives records that compress no further than base64 does", () => {
  const records = [result(0), result(0)].map(({ content }) => content).join("")
  expect(deflateSync(records).length).toBeGreaterThan(0.74 * 4096)
})
