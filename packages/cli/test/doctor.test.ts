import { once } from "node:events"
import { createServer } from "node:http"
import { text } from "node:stream/consumers"
import { describe, expect, it } from "vitest"
import { modelName, modelServers } from "../../../test-support/local/modelServers.ts"
import {
  apiKey,
  canCall,
  filesIn,
  providers,
  resultsIn,
  standIn,
  textsIn
} from "../../../test-support/providers/index.ts"
import { workspace } from "./support.ts"

const checks = [
  "key",
  "text",
  "streaming",
  "tool call",
  "parallel calls",
  "typed output",
  "image",
  "usage",
  "price",
  "window"
]

const all = (status) => Object.fromEntries(checks.map((check) => [check, status]))

const read = (path) => ({ name: "read_file", arguments: JSON.stringify({ path }) })

/** A model that does what it is asked. */
const able = (view) => {
  if (canCall(view) && resultsIn(view).length === 0)
    return {
      calls: textsIn(view)
        .join()
        .match(/\w\.md/g)
        .map(read)
    }
  if (view.output) return { text: '{"colour":"yellow","edible":true}' }
  return { text: filesIn(view).length > 0 ? "Red" : "Hello, and red, green and blue." }
}

const onClaude = async (test, script, key = apiKey) => {
  const server = await standIn(providers.sonnet, script)
  test.onTestFinished(server.close)
  const { run } = workspace(test, {}, { ANTHROPIC_API_KEY: key, ANTHROPIC_BASE_URL: server.baseURL })
  return { server, doctor: (...flags) => run("doctor", "--model", providers.sonnet.id, ...flags) }
}

const reportOf = ({ code, stdout }) => {
  const report = JSON.parse(stdout)
  const by = (field) => Object.fromEntries(report.checks.map((each) => [each.check, each[field]]))
  return { ...report, code, statuses: by("status"), details: by("detail"), remedies: by("remedy") }
}

describe("doctor", () => {
  it("prints a line for each check, and what it spent", async (test) => {
    const { doctor, server } = await onClaude(test, able)
    const { code, stderr, stdout } = await doctor()
    expect([code, server.refusals, stderr]).toEqual([0, [], expect.stringContaining("It stops at $0.25")])
    const lines = stdout.trimEnd().split("\n")
    expect(lines.slice(0, -1).map((line) => line.split(/ {2,}/, 2))).toEqual(checks.map((check) => ["ok", check]))
    expect(lines.at(-1)).toMatch(new RegExp(`^It spent ${server.exchanges.length} model calls, .* \\$0\\.00\\d+\\.$`))
  })

  it("fails a model that calls no tool and keeps to no Schema, with remedies", async (test) => {
    const { doctor } = await onClaude(test, () => ({ text: "\u001b[2JI would rather write prose." }))
    const { code, ok, remedies, statuses } = reportOf(await doctor("--json"))
    const lacking = { "tool call": "failed", "typed output": "failed", "parallel calls": "warning", image: "warning" }
    expect([code, ok, statuses]).toEqual([1, false, { ...all("ok"), ...lacking }])
    expect(checks.filter((check) => remedies[check]).toSorted()).toEqual(Object.keys(lacking).toSorted())
    expect((await doctor()).stdout).not.toContain("\u001b")
  })

  it("waits out a busy server, and blames one that neither streams nor parses calls", async (test) => {
    let requests = 0
    const server = createServer(async (request, response) => {
      const { tools } = JSON.parse((await text(request)) || "{}")
      const content = tools ? `<tool_call>\n{"name": "read_file", "arguments": {"path": "a.md"}}\n</tool_call>` : "Hi."
      response.writeHead(requests++ === 0 ? 429 : 200, { "content-type": "application/json" })
      response.end(JSON.stringify({ choices: [{ message: { role: "assistant", content }, finish_reason: "stop" }] }))
    })
    await once(server.listen(0, "127.0.0.1"), "listening")
    test.onTestFinished(() => void server.close())
    const { run } = workspace(test, {}, { OPENAI_COMPATIBLE_BASE_URL: `http://127.0.0.1:${server.address().port}/v1` })
    expect(reportOf(await run("doctor", "--model", "openai-compatible:house", "--json"))).toMatchObject({
      statuses: { text: "ok", streaming: "failed", "tool call": "failed" },
      remedies: { streaming: expect.stringContaining("server-sent"), "tool call": expect.stringContaining("--jinja") }
    })
  })

  it.for([
    ["wrong", "wrong-key-0123456789", "Check the API key."],
    ["missing", "", "ANTHROPIC_API_KEY"]
  ])("stops at a key that is %s", async ([, key, remedy], test) => {
    const outcome = await (await onClaude(test, able, key)).doctor("--json")
    const { code, remedies, statuses } = reportOf(outcome)
    expect([code, statuses]).toEqual([1, { ...all("skipped"), key: "failed" }])
    expect(remedies.key).toContain(remedy)
    expect(JSON.stringify(outcome)).not.toContain("wrong-key")
  })

  it("keeps to its budget, and passes no check that this stopped", async (test) => {
    const { doctor } = await onClaude(test, (view) => ({ ...able(view), usage: { input: 20, output: 200 } }))
    const { code, spent, statuses } = reportOf(await doctor("--json", "--budget", '{"usd":0.009}'))
    expect([code, statuses.text, statuses["typed output"], spent.modelCalls]).toEqual([1, "ok", "skipped", 2])
    expect(spent.usd).toBeLessThanOrEqual(0.009)
  })

  for (const kind of modelServers) {
    it.runIf(kind.installed(`doctor on ${kind.name}`))(`reports truly on ${kind.name}, up and down`, async (test) => {
      const server = await kind.start({ window: 2048 })
      test.onTestFinished(server.stop)
      const { run } = workspace(test, {}, { OPENAI_COMPATIBLE_BASE_URL: server.baseURL })
      const doctor = async () => reportOf(await run("doctor", "--model", `openai-compatible:${modelName}`, "--json"))
      // The tiny model makes one call at a time, and reads no images.
      const lacking = { "parallel calls": "warning", image: "warning", price: "warning", window: "warning" }
      expect(await doctor()).toMatchObject({
        code: 0,
        statuses: { ...all("ok"), ...lacking },
        details: { window: "Only 2,048 tokens." }
      })
      await server.stop()
      expect(await doctor()).toMatchObject({
        code: 1,
        statuses: { ...all("skipped"), text: "failed" },
        remedies: { text: expect.stringContaining("that the server is running") }
      })
    })
  }
})
