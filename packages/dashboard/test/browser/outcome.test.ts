import { ModelRefusal, Swarm } from "@effect-swarm/core"
import { Rounds, Team } from "@effect-swarm/rounds"
import { ScriptedModel } from "@effect-swarm/testing"
import { expect, test } from "vitest"
import { calls, done } from "../../../colony/test/support.ts"
import {
  eventually,
  finish,
  gate,
  go,
  hive,
  inBrowser,
  key,
  never,
  quick,
  runAt,
  sees,
  serve,
  times,
  visit
} from "./support.ts"

const report = `# Findings

The **ledger** is wrong in \`two\` places.
<img src=x onerror="alert(1)"> ![chart](http://127.0.0.1/chart.png) [safe](javascript:alert(1)) &lt;b&gt; a\u202eb

| Month | Gap |
| --- | --- |
| May | 12 |

${times(120, (index) => `${index + 3}. ${"A long line of evidence. ".repeat(4)}`).join("\n")}

In __init__.py, 2*3*4 is in C:\\Users\\_x.

That is the last word.`

const reducers = {
  give: { execute: (_, { input }) => input },
  fail: { execute: (_, { taskId }) => Promise.reject(new Error(`${taskId} broke.`)) },
  hang: { execute: never }
}

const graph = (model) => serve(Swarm.define({ name: "work", ...quick, reducers, agents: { a: {} } }), { model })

const member = (name) => ({ name, role: "reader", prompt: "Read." })

const sleep = (reason) => calls(["subscribe", { channels: ["main"], tags: ["ledger"] }], ["idle", { reason }])

inBrowser("the outcome comes first", () => {
  test("a long answer is formatted, whole, and nothing but text", async () => {
    const { swarm, url } = await graph(
      ScriptedModel.make([{ text: report, usage: { inputTokens: 1, outputTokens: 1 } }])
    )
    await finish(swarm, [
      { id: "notes", reducer: "give", input: "Not the answer." },
      { id: "report", agent: "a", prompt: "Go.", dependsOn: ["notes"] }
    ])
    const { named, press } = await visit(runAt(url))
    const answer = named("region", "Answer")
    await named("heading", "Findings", answer).waitFor()
    for (const text of [
      "That is the last word.",
      "In __init__.py, 2*3*4 is in C:\\Users\\_x.",
      '<img src=x onerror="alert(1)">',
      "[safe](javascript:alert(1)) &lt;b&gt; a\\u202eb"
    ])
      await sees(answer, text)
    const prose = answer.locator(".prose")
    expect([
      await prose.locator("strong").innerText(),
      await prose.locator("li").first().getAttribute("value"),
      await named("cell", "May").count()
    ]).toEqual(["ledger", "3", 1])
    expect([await prose.locator("a, img").count(), await answer.getByText("Not the answer.").count()]).toEqual([0, 0])
    await press("Plain text")
    await sees(answer, "# Findings")
  })

  test("data is shown as fields, and a run with no answer says why", async () => {
    const { swarm, url } = await graph()
    await finish(swarm, [
      { id: "t", reducer: "give", input: { file: "__init__.py", why: "One.\n\nTwo.", found: [{ line: 7 }] } }
    ])
    await finish(swarm, [{ id: "t", reducer: "give" }], { runId: "empty" })
    await go((await go(swarm.run({ ...key, runId: "stopped", tasks: [{ id: "t", reducer: "hang" }] }))).cancel())
    const { named, page } = await visit(runAt(url))
    const answer = named("region", "Answer")
    await eventually(() => answer.locator("dt").allInnerTexts()).toEqual(["file", "why", "found", "1", "line"])
    expect(await answer.locator("dd").first().innerText()).toBe("__init__.py")
    expect(await answer.locator(".prose p").allInnerTexts()).toEqual(["One.", "Two."])
    await page.goto(runAt(url, { runId: "empty" }))
    await sees(answer, "gave no output")
    await page.goto(runAt(url, { runId: "stopped" }))
    await sees(answer, "There is no answer. The run was stopped")
  })

  test("rounds open on their summary, with each round's prose formatted, and a spawner's output is kept", async () => {
    const rounds = Rounds.make({
      id: "r",
      maxRounds: 1,
      initial: { wide: { agent: "a", count: 1, prompt: "Go." } },
      consolidate: () => ({ stop: true, summary: "It is the disk." })
    })
    const main = { execute: (_, { spawn }) => (spawn([{ key: "log", reducer: "give" }]), "The real answer.") }
    const definition = Swarm.define({
      name: "work",
      ...quick,
      dynamic: {},
      agents: { a: {} },
      reducers: { ...reducers, ...rounds.reducers, main }
    })
    const { swarm, url } = await serve(definition, { model: ScriptedModel.make(["# Report\n\nAll is well."]) })
    await finish(swarm, [...rounds.tasks, { id: "main", reducer: "main" }])
    const { named } = await visit(runAt(url))
    await named("heading", "Report").waitFor()
    expect((await named("article", "r").locator("dt").allInnerTexts()).slice(0, 3)).toEqual([
      "stoppedBy",
      "summary",
      "rounds"
    ])
    await sees(named("article", "main"), "The real answer.")
  })

  test("a partial run leads to its root failure, what that blocked, and back", async () => {
    const { swarm, url } = await graph()
    await finish(
      swarm,
      times(40, (at) => ({ id: `t${at + 1}`, reducer: at === 30 ? "fail" : "give", dependsOn: at ? [`t${at}`] : [] }))
    )
    const { follow, named, node, page, panel } = await visit(runAt(url))
    await sees(named("region", "Failures"), "t31 broke.")
    await sees(named("region", "Answer"), "There is no answer.")
    await follow("t40", named("region", "It blocked 9 tasks"))
    await follow("t31", named("region", "Blocked by"))
    await sees(panel, "t31 broke.")
    expect(await named("region", "It blocked", panel).getByRole("link").count()).toBe(9)

    await page.keyboard.press("Escape")
    await follow("Graph")
    const card = node("failed", "t31")
    await eventually(async () => (await card.boundingBox()).x).toBeLessThan(1200)
    const { x, y } = await card.boundingBox()
    await page.mouse.move(x + 20, y + 20)
    await page.mouse.down()
    await page.mouse.move(x - 100, y + 20, { steps: 5 })
    await page.mouse.up()
    expect(page.url()).not.toContain("task=")
  })

  test("a colony opens on its answer, and says who was refused, who slept and how it ended", async () => {
    const goal = `${"Go through the ledgers of the year. ".repeat(30)}Mind the zeppelin.`
    const refusal = { error: new ModelRefusal({ message: "That log holds a card number." }) }
    const scripts = {
      root: [() => new Promise((resume) => setTimeout(resume, 200, calls(done(report))))],
      shy: [refusal],
      owl: [sleep("No ledger has come.")]
    }
    const { handle, url } = await hive(scripts, { members: [member("shy"), member("owl")] }, goal)
    await go(handle.result)
    const { follow, named, page, panel } = await visit(url)
    await named("searchbox", "Search runs").fill("submarine")
    await sees(page, "No run matches")
    await named("searchbox", "Search runs").fill("ZEPPELIN")
    await sees(page.getByRole("row"), "Go through the ledgers")
    await follow("r")
    await sees(named("region", "Answer"), "That is the last word.")
    await sees(named("region", "Goal"), "Mind the zeppelin.")
    await sees(named("region", "How it ended"), "all slept, and nothing could wake them")
    await sees(named("region", "Refusals"), "That log holds a card number.")
    for (const text of ["No ledger has come.", "Wakes for anything in main tagged ledger"])
      await sees(named("region", "Asleep at the end"), text)
    await follow("Agents")
    await sees(named("article", "shy"), "refused")
    await follow("shy", named("article", "shy"))
    await sees(panel, "That log holds a card number.")
  })

  test("a colony whose root only sleeps has no answer, and says why", async () => {
    const { handle, url } = await hive({ root: [sleep("Waiting."), calls(["idle", { reason: "Still waiting." }])] })
    await go(handle.result)
    const { named, runIs } = await visit(runAt(url))
    await runIs("partial")
    await sees(named("region", "Answer"), "went back to sleep with nothing left to wake it")
  })

  test("a sleeper, an agent in its turn delay and a paused one are told apart", async () => {
    const turning = gate()
    const scripts = {
      root: never,
      owl: [sleep("No ledger has come.")],
      bee: () => turning.then(() => calls(["list_channels"]))
    }
    const { handle, url } = await hive(scripts, { members: [member("owl"), member("bee")] })
    const { named } = await visit(runAt(url))
    for (const text of ["asleep", "No ledger has come.", "Wakes for anything in main tagged ledger"])
      await sees(named("article", "owl"), text)
    await go(handle.configure({ turnDelay: "1 hour" }))
    turning.open()
    await sees(named("article", "bee"), /^turn delay$/)
    await go(handle.configure({ paused: true }))
    await sees(named("article", "bee"), /^paused$/)
    await sees(named("article", "owl"), /^asleep$/)
  })

  test("a team shows its rounds, votes, verdict and who held which claim", async () => {
    const until = ({ posts }) => posts.length === 4
    const team = Team.make({
      id: "jury",
      goal: "Decide.",
      members: [{ agent: "juror", count: 2 }],
      claims: ["motive", "means"],
      until
    })
    const model = ScriptedModel.make(({ messages }) => {
      if (messages.at(-1).role === "tool") return "Done."
      const isFirst = JSON.stringify(messages[0]).includes("You are juror-1")
      const vote = isFirst || messages.length > 1 ? "guilty" : "innocent"
      const note = { kind: "result", text: `${"I have weighed it all. ".repeat(30)}`, data: JSON.stringify({ vote }) }
      return calls(
        ["blackboard_post", note],
        ...(isFirst && messages.length === 1 ? [["claim_take", { key: "motive" }]] : [])
      )
    })
    const definition = Swarm.define({
      name: "court",
      ...quick,
      dynamic: {},
      agents: { juror: {} },
      reducers: team.reducers
    })
    const { swarm, url } = await serve(definition, { model })
    await finish(swarm, team.tasks)
    const { follow, named, page } = await visit(runAt(url))
    await sees(named("region", "Verdict"), "It reached its goal in round 2.")
    await sees(named("region", "Verdict"), "guilty has the last vote of 2 of its 2 members.")
    await sees(named("article", "juror-2", named("region", "Round 1")), "innocent")
    await sees(named("article", "juror-2", named("region", "Round 2")), "guilty")
    for (const text of ["motive was held by juror-1", "means never taken"]) await sees(named("region", "Claims"), text)
    expect(await page.locator(".outcome h2").allInnerTexts()).toEqual(["Team jury"])
    await go(
      (await go(swarm.fork(key, { runId: "f", edits: { "jury/2/juror-2": { prompt: "Think again." } } }))).result
    )
    await page.goto(runAt(url, { runId: "f", view: "outcome" }))
    await sees(page, "forked from")
    await eventually(() => named("article", "juror-2", named("region", "Round 2")).locator("strong").count()).toBe(1)
    await follow("Board")
    for (const text of ["round 2", "guilty"]) await sees(named("group", "Notes"), text)
    await sees(named("region", "Claims"), "was held by juror-1")
  })
})
