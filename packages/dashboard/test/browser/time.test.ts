import { Swarm } from "@effect-swarm/core"
import { SqliteStore } from "@effect-swarm/store-sqlite"
import { ScriptedModel } from "@effect-swarm/testing"
import { expect, test } from "vitest"
import {
  call,
  eventually,
  finish,
  go,
  hive,
  inBrowser,
  key,
  launch,
  newFile,
  newStore,
  quick,
  runAt,
  sees,
  serve,
  serveBare,
  times,
  visit
} from "./support.ts"

const reducers = {
  take: { execute: (_, { input = 0 }) => new Promise((resume) => setTimeout(resume, input, input)) },
  flaky: { execute: (_, { attempt }) => (attempt < 3 ? Promise.reject(new Error("Not yet.")) : null) }
}

/** The kinds of a lane's bars, each with its share of the width. */
const barsOf = async (lane) => {
  await lane.locator("[data-span]").first().waitFor()
  return lane
    .locator("[data-span]")
    .evaluateAll((bars) => bars.map(({ dataset, style }) => [dataset.span, parseFloat(style.width)]))
}

const kindsOf = async (lane) => (await barsOf(lane)).map(([kind]) => kind)

const laneOf = ({ named }, id) => named("group", "Timeline").getByRole("link").filter({ hasText: id })

inBrowser("true time and money", () => {
  test("the critical path has the run's whole time, and names who held the slots", async () => {
    const { swarm, url } = await serve(Swarm.define({ name: "fan", ...quick, concurrency: 5, reducers }))
    const slow = times(5, (index) => ({ id: `slow-${index}`, reducer: "take", input: 1500 }))
    await finish(swarm, [...slow, ...times(195, (index) => ({ id: `quick-${index}`, reducer: "take" }))])
    const { named, page } = await visit(runAt(url, { view: "timeline", critical: "yes" }))
    const whole = await barsOf(named("group", "The whole run"))
    expect(whole.reduce((sum, [, share]) => sum + share, 0)).toBeCloseTo(100, 0)
    expect(whole[0][0]).toBe("slot")
    const holders = await named("group", "Who held the slots").getByRole("link").allInnerTexts()
    expect(holders.toSorted()).toEqual(slow.map(({ id }) => id))
    const time = await page.locator(".run-header dd").last().innerText()
    await sees(named("group", "The whole run"), time)
  })

  test("retry waits and waits for a person are drawn as such", async () => {
    const agents = { a: { tools: { pay: { description: "Pays.", needsApproval: true, execute: () => 1 } } } }
    const { swarm, url } = await serve(Swarm.define({ name: "waits", ...quick, reducers, agents }), {
      model: ScriptedModel.make([call("pay"), "Done."])
    })
    await finish(swarm, [
      { id: "retried", reducer: "flaky", retry: { attempts: 3, delay: 200 } },
      { id: "asked", agent: "a", prompt: "Pay.", dependsOn: ["retried"] }
    ])
    const shown = await visit(runAt(url, { view: "timeline", task: "asked" }))
    await shown.press("Approve")
    await shown.runIs("completed")
    const seen = async (lane) => (await kindsOf(lane)).filter((kind) => kind !== "slot" && kind !== "driver")
    expect(await seen(laneOf(shown, "retried"))).toEqual(["work", "retry", "work", "retry", "work"])
    expect(await seen(laneOf(shown, "asked"))).toEqual(["work", "person", "work"])
    for (const kind of ["to retry", "for a person"])
      await sees(shown.named("list", "Time on the critical path"), new RegExp(`Waiting ${kind} \\d`))
  })

  test("a killed run is in the inbox, its lost call is an estimate, and its downtime is no work", async () => {
    const path = newFile()
    await (await launch("drive", path, 1000)).kill()
    const { url } = await serveBare(await newStore(SqliteStore.layer({ path })))
    const shown = await visit(url)
    const { enter, follow, named, node, page, panel, press } = shown
    const item = page.getByRole("link", { name: /lost its driver.*2 tasks in flight.*acme › r/ })
    await item.waitFor()
    await sees(page.getByRole("row"), /\$0\.\d+ \(.*estimated\)/)
    await item.click()
    await sees(page.locator(".run-header"), /\$0\.\d+ \(.*estimated\)/)
    await press("Check what was cut off")
    await sees(node("needs reconciliation", "thinks"), /\$0\.\d+ \(estimated\)/)
    await enter(node("needs reconciliation", "pays"))
    await sees(panel, "Did pay take effect?")
    await follow("Attempts")
    for (const text of ["crashed", /^At least \d+ ms$/, "Down after a crash"])
      await sees(named("region", "Attempt 1"), text)
    await follow("Timeline")
    expect(await kindsOf(laneOf(shown, "pays"))).toEqual(["work", "down", "person"])
    await sees(laneOf(shown, "pays"), "≥")
  })

  test("a pause that begins in a turn delay is a wait for a person", async () => {
    const { handle, url } = await hive({}, { turnDelay: "1 hour" })
    const shown = await visit(runAt(url, { view: "timeline" }))
    await shown.press("Pause")
    await sees(shown.named("list", "Time on the critical path"), /Waiting for a person \d/)
    await go(handle.configure({ paused: false, turnDelay: 0 }))
    await shown.runIs("completed")
    expect((await kindsOf(laneOf(shown, "root"))).filter((kind) => kind !== "work")).toEqual(["sleep", "person"])
  })

  test("an unpriced cost is marked in the list, the graph and the conversation", async () => {
    const { swarm, url } = await serve(Swarm.define({ name: "free", ...quick, agents: { a: {} } }), {
      model: ScriptedModel.make(["Done."])
    })
    await finish(swarm, [{ id: "t", agent: "a", prompt: "Go." }])
    const { node, page, panel } = await visit(url)
    await sees(page.getByRole("row"), "unpriced")
    await page.goto(runAt(url, { view: "graph", task: "t", tab: "conversation" }))
    await sees(node("completed", "t"), "unpriced")
    await sees(panel, /tokens · unpriced/)
  })

  test("a fork marks what it reused, edited and ran again, on a clock of its own", async () => {
    const { swarm, url } = await serve(Swarm.define({ name: "sums", ...quick, reducers }))
    await finish(swarm, [
      { id: "first", reducer: "take", input: 1200 },
      { id: "second", reducer: "take", dependsOn: ["first"] },
      { id: "third", reducer: "take", input: 50, dependsOn: ["second"] }
    ])
    const { run } = await go((await go(swarm.fork(key, { runId: "f", edits: { second: { input: 50 } } }))).result)
    const shown = await visit(runAt(url, { runId: "f", view: "graph" }))
    const origins = () => shown.page.locator(".stage .origin").allInnerTexts()
    await eventually(origins).toEqual(["reused", "edited", "run again"])
    await shown.follow("Timeline")
    const worked = [...(await barsOf(laneOf(shown, "second"))), ...(await barsOf(laneOf(shown, "third")))]
    expect(worked.reduce((sum, [, share]) => sum + share, 0)).toBeCloseTo(100, 0)
    expect([await origins(), await laneOf(shown, "first").locator("[data-span]").count()]).toEqual([
      ["reused", "edited", "run again"],
      0
    ])
    const millis = run.updatedAt - run.createdAt
    await sees(
      shown.named("group", "The whole run"),
      millis < 1000 ? `${millis} ms` : `${(millis / 1000).toFixed(1)} s`
    )
  })
})
