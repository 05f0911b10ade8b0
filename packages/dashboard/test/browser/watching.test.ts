import { Agent, Swarm, Tool } from "@effect-swarm/core"
import { Team } from "@effect-swarm/rounds"
import { ScriptedModel } from "@effect-swarm/testing"
import { Schema } from "effect"
import { expect, test } from "vitest"
import {
  call,
  eventually,
  gate,
  go,
  inBrowser,
  key,
  newStore,
  quick,
  runAt,
  sees,
  serve,
  times,
  visit
} from "./support.ts"

inBrowser("watching a run", () => {
  test("the graph grows as tasks spawn, and the slider shows any earlier event", async () => {
    const [planned, worked] = [gate(), gate()]
    const parts = times(300, (index) => ({ id: `part-${index}`, reducer: "work", retry: { attempts: 2, delay: 0 } }))
    const reducers = {
      plan: { execute: (_, { spawn }) => planned.then(() => void spawn(parts)) },
      work: {
        execute: async (_, { attempt, taskId }) => {
          await worked
          if (taskId === "part-299" && attempt === 1) throw new Error("Not yet.")
        }
      },
      note: { execute: () => null }
    }
    const { swarm, url } = await serve(Swarm.define({ name: "fan", ...quick, dynamic: {}, concurrency: 4, reducers }))
    const tasks = [
      { id: "plan", reducer: "plan" },
      { id: "aside", reducer: "note" },
      { id: "sum", reducer: "note", afterTree: ["plan"] }
    ]
    await go(swarm.run({ ...key, tasks }))
    const { follow, named, node, page, panel, press, runIs } = await visit(runAt(url))

    await node("running", "plan").waitFor()
    await node("completed", "aside").waitFor()
    const early = await named("slider", "History").inputValue()
    planned.open()
    const group = page.getByRole("link", { name: /300 × work/ })
    await named("img", "4 running, 296 pending", group).waitFor()
    worked.open()
    await runIs("completed")

    await group.click()
    await named("searchbox", "Search tasks").fill("part-299")
    await follow("part-299 completed", panel)
    await follow("Attempts")
    await sees(named("region", "Attempt 1"), "Not yet.")
    await sees(named("region", "Attempt 2"), "completed")

    await follow("Timeline")
    const rows = named("group", "Timeline").getByRole("link")
    await rows.first().waitFor()
    expect(await rows.count()).toBeLessThan(50)
    await press("Critical path (3)")
    await eventually(() => rows.locator(".name:has(.lucide-route)").allInnerTexts()).toEqual([
      "plan",
      "sum",
      "part-299"
    ])

    await follow("Graph")
    await named("slider", "History").fill(early)
    await node("running", "plan").waitFor()
    expect(await group.count()).toBe(0)
    await page.reload()
    await node("running", "plan").waitFor()
    await press("Back to now")
    await node("completed", "sum").waitFor()
  })

  test("the page outlives a restart of the server, and misses no event", async () => {
    const first = gate()
    const reducers = { wait: { execute: () => first }, next: { execute: () => "done" } }
    const definition = Swarm.define({ name: "chain", ...quick, reducers })
    const options = { store: await newStore(), token: "kept" }
    const before = await serve(definition, options)
    const tasks = [
      { id: "a", reducer: "wait", replay: "safe" },
      { id: "b", reducer: "next", dependsOn: ["a"] }
    ]
    await go(before.swarm.run({ ...key, tasks }))
    const { node, page, press } = await visit(runAt(before.url))
    await node("running", "a").waitFor()

    await before.close()
    await sees(page, "Reconnecting…")
    first.open()
    const after = await serve(definition, { ...options, port: Number(new URL(before.url).port) })
    await press("Resume here")
    await node("completed", "b").waitFor()
    const { sequence } = (await go(after.swarm.get(key))).run
    await sees(page, `Event ${sequence} of ${sequence}`)
    expect(await page.getByText("Reconnecting…").count()).toBe(0)
  })

  test("markup in ids, prompts, answers, arguments, errors and notes is shown as text", async () => {
    const markup = (label) => `<img src=x onerror="document.title='${label}'"><b>${label}</b> [a](javascript:1)`
    const echo = Tool.make({
      description: "Echoes.",
      parameters: Schema.Struct({ text: Schema.String }),
      execute: () => markup("result")
    })
    const write = (_, { post }) => {
      post({ text: markup("note"), tags: ["<b>tag</b>"] })
      return { [markup("key")]: "\u202eturned" }
    }
    const definition = Swarm.define({
      name: "<b>name</b>",
      ...quick,
      agents: { a: Agent.make({ tools: { echo } }) },
      reducers: { write: { execute: write }, fail: { execute: () => Promise.reject(new Error(markup("error"))) } }
    })
    const model = ScriptedModel.make([call("echo", { text: "<b>argument</b>" }), markup("answer")])
    const { swarm, url } = await serve(definition, { model })
    const odd = { scope: "a/b?c#d \ud800", runId: markup("run") }
    const tasks = [
      { id: markup("task"), agent: "a", prompt: markup("prompt") },
      { id: "__proto__", reducer: "write" },
      { id: "..", reducer: "fail" }
    ]
    await go((await go(swarm.run({ ...odd, tasks }))).result)
    const { enter, follow, node, page, panel } = await visit(url)
    const shows = async (within, ...texts) => {
      for (const text of texts) await sees(within, text)
      expect(await page.locator("main").locator("img, b, script, a[href^='javascript']").count()).toBe(0)
    }

    await shows(page, markup("run"), "<b>name</b>")
    await follow(markup("run"))
    await shows(page, markup("error"))
    await follow("Graph")
    await enter(node("failed", "\\.\\."))
    await shows(panel, markup("error"))
    await enter(node("completed", "__proto__"))
    await shows(panel, "<b>key</b>", "\\u202eturned")
    await enter(node("completed", "<img.*"))
    await shows(panel, markup("task"), markup("prompt"), markup("answer"))
    await follow("Conversation")
    await shows(panel, "<b>argument</b>", "<b>result</b>", markup("answer"))
    await follow("Board")
    await shows(page, markup("note"), "<b>tag</b>")
    expect(await page.title()).toBe(`${odd.runId} · effect-swarm`)
  })

  test("a team has a tile for each member, and works by keyboard on a narrow screen", async () => {
    const team = Team.make({
      id: "t",
      goal: "Go.",
      members: [{ agent: "scout", count: 2 }],
      rounds: 2,
      claims: ["east"]
    })
    const agents = { scout: Agent.make({}) }
    const definition = Swarm.define({ name: "team", ...quick, dynamic: {}, agents, reducers: team.reducers })
    const usage = { inputTokens: 100_000, outputTokens: 0 }
    const model = ScriptedModel.make(() => ({ text: "All clear.", usage }), { price: { input: 3, output: 15 } })
    const { swarm, url } = await serve(definition, { model })
    await go((await go(swarm.run({ ...key, tasks: team.tasks }))).result)
    const { follow, named, page, panel } = await visit(runAt(url, { view: "agents" }), {
      viewport: { width: 360, height: 700 }
    })
    await sees(named("article", "scout-1"), "2 turns · 200K tokens · $0.60")

    await page.keyboard.press("/")
    await page.keyboard.type("scout-2")
    await named("article", "scout-1").waitFor({ state: "detached" })
    for (const stroke of ["Tab", "Tab", "Enter"]) await page.keyboard.press(stroke)
    await sees(panel, "t/2/scout-2")
    await page.keyboard.press("Escape")
    await panel.waitFor({ state: "detached" })
    await eventually(() => page.locator(":focus").innerText()).toBe("scout-2")

    for (const view of ["Graph", "Timeline", "Controls", "Events", "Board"]) {
      await follow(view)
      await sees(page.locator("[aria-current=page]"), view)
      expect(await page.locator("main").evaluate((main) => main.scrollWidth)).toBe(360)
    }
    await sees(named("region", "Claims"), "east")
  })
})
