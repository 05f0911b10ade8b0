import { Colony } from "@effect-swarm/colony"
import { Swarm, TaskRunner, Tool } from "@effect-swarm/core"
import { ScriptedModel } from "@effect-swarm/testing"
import { Context, Effect, Schema } from "effect"
import { readFile } from "node:fs/promises"
import { expect, test } from "vitest"
import {
  call,
  eventually,
  go,
  inBrowser,
  key,
  never,
  newStore,
  quick,
  resultsIn,
  runAt,
  sees,
  serve,
  visit
} from "./support.ts"

const asked = (id, prompt = "Go.") => ({ id, agent: "a", prompt })

/** A page on a run at rest. Its agent calls `use` once, and answers with what it got back. */
const using = async (tool, tasks, { budget, place, ...options } = {}) => {
  const agents = { a: { budget, tools: { use: { description: "A tool.", ...tool } } } }
  const model = ScriptedModel.make((request) => {
    if (request.messages.length === 1) return call("use")
    const [{ isError, text }] = resultsIn(request)
    return `${isError ? "Error" : "Got"}: ${text}`
  })
  const { swarm, url } = await serve(Swarm.define({ name: "desk", ...quick, agents, ...options }), { model })
  await go((await go(swarm.run({ ...key, tasks }))).result)
  return visit(runAt(url, place ?? { task: tasks[0].id }))
}

inBrowser("a task's panel", () => {
  test("a client's tool is given a result that fits its Schema, or a failure", async () => {
    const result = Schema.Struct({ city: Schema.String })
    const { dialog, enter, named, node, press } = await using({ result }, [asked("one"), asked("two")])
    const give = async (json) => {
      await named("textbox", "Result").fill(json)
      await press("Give it")
    }

    await press("Give the result")
    await give('{ "city": 3 }')
    await sees(dialog.getByRole("alert"), "city: Expected string")
    await give('{ "city": "Oslo" }')
    await sees(named("region", "Output"), 'Got: {"city":"Oslo"}')

    await enter(node("suspended", "two"))
    await press("Give the result")
    await dialog.getByLabel("The call failed").check()
    await give('"No signal."')
    await sees(named("region", "Output"), "Error: No signal.")
  })

  test("tasks that were cut off are retried, started afresh and failed", async () => {
    let [steps, waiting] = [0, 0]
    const agents = {
      a: { tools: { step: { description: "A tool.", execute: () => ++steps } } },
      b: { tools: { step: { description: "A tool.", execute: () => (waiting++, never()) } } }
    }
    const definition = Swarm.define({ name: "desk", ...quick, agents })
    const store = await newStore()
    const stuck = ScriptedModel.make(({ messages }) => (messages.length === 1 ? call("step") : (waiting++, never())))
    const first = await serve(definition, { store, model: stuck })
    await go(first.swarm.run({ ...key, tasks: [asked("kept"), asked("fresh"), { ...asked("failed"), agent: "b" }] }))
    await eventually(() => waiting).toBe(3)
    await first.close()

    const model = ScriptedModel.make(({ messages }) => `Saw ${messages.length}.`)
    const { swarm, url } = await serve(definition, { store, model })
    await go((await go(swarm.resume(key))).result)
    const { enter, follow, named, node, page, panel, press, runIs } = await visit(runAt(url, { task: "kept" }))
    await press("Retry")
    await sees(named("region", "Output"), "Saw 3.")

    await enter(node("needs reconciliation", "fresh"))
    await named("heading", "fresh").waitFor()
    await press("Start afresh")
    await sees(named("region", "Output"), "Saw 1.")
    await follow("Attempts", panel)
    await sees(named("region", "Attempt 1"), /is not declared replay: "safe"\.$/)
    await follow("Overview", panel)

    await enter(node("needs reconciliation", "failed"))
    await press("Fail")
    await page.getByLabel("What went wrong").fill("Too late.")
    await press("Fail it")
    await sees(named("region", "Error"), "Too late.")
    await runIs("partial")
    await sees(named("region", "Did step take effect?"), "Nobody knows, and the task has ended.")
    expect(steps).toBe(2)
  })

  test("a task that no runner can take says why, in the banner, its tile and its panel", async () => {
    const why = "No runner is available."
    const none = { open: () => Effect.succeed({ availability: () => why }) }
    const store = Context.add(await newStore(), TaskRunner.TaskRunner, none)
    const { swarm, url } = await serve(Colony.define({ name: "hive", ...quick }), { store })
    await go(swarm.run("Go.", key))
    const { page, panel } = await visit(runAt(url, { view: "agents", task: "root" }))
    await sees(page, `root cannot start. ${why}`)
    await sees(panel, why)
    await eventually(() => page.getByText(why, { exact: true }).count()).toBe(2)
  })

  test("files are saved byte for byte, under their own name or one that tells their type", async () => {
    const data = Uint8Array.from({ length: 256 }, (_, byte) => byte)
    const file = (mediaType, more = {}) => ({ type: "file", mediaType, data, ...more })
    const execute = () => Tool.content([file("text/html", { filename: "page.html" })])
    const { follow, page, panel, press } = await using({ execute }, [asked("one", [file("image/png")])])
    const saved = async (label) => {
      const [download] = await Promise.all([page.waitForEvent("download"), press(`${label} (256 bytes)`)])
      return [download.suggestedFilename(), new Uint8Array(await readFile(await download.path()))]
    }

    expect(await saved("image/png")).toEqual(["file.png", data])
    await follow("Tool calls")
    await panel.locator("summary").click()
    expect(await saved("page.html")).toEqual(["page.html", data])
  })

  test("a task's own budget is raised for it alone, and only until it ends", async () => {
    const options = { budget: { modelCalls: 1 }, onBudget: "suspend", place: { view: "controls" } }
    const { dialog, named, press } = await using({ execute: () => 1 }, [asked("one"), asked("two")], options)
    const [one, two] = [named("region", "Task one"), named("region", "Task two")]
    await sees(named("group", "Dollars"), "unpriced spent")

    await press("Raise", one)
    await dialog.getByLabel("Model calls").fill("5")
    await press("Raise it")
    await sees(one, "2 spent, 0 held of 5")
    await sees(two, "1 spent, 0 held of 1")
    await eventually(() => named("button", "Raise", one).isDisabled()).toBe(true)
    await named("button", "Raise", two).click({ trial: true })
  })
})
