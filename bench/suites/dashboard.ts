import assert from "node:assert/strict"
import { Colony } from "@effect-swarm/colony"
import { Swarm } from "@effect-swarm/core"
import { Dashboard } from "@effect-swarm/dashboard"
import { ScriptedModel } from "@effect-swarm/testing"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { Browser, Page } from "playwright-core"
import { browserSkips, launchBrowser } from "../../test-support/browser.ts"
import { median, timed, times } from "../harness.ts"
import { freshStore, startSite } from "../stores.ts"
import { chainOf, task } from "../swarm.ts"

const scope = "bench"

const Graph = Swarm.define({ name: "graph", concurrency: 64, reducers: { work: { execute: () => ({ ok: true }) } } })

/** 100 layers of 100 tasks, each of which needs two of the layer before. */
const layers = times(10_000, (n) =>
  n < 100 ? task(`t${n}`) : task(`t${n}`, `t${n - 100}`, `t${n - (n % 100) - 100 + ((n + 1) % 100)}`)
)

/** Nothing in a chain collapses, so this is the most that the graph ever has to lay out. */
const chain = chainOf("t", 10_000)

const Crowd = Colony.define({
  name: "crowd",
  maxAgents: 200,
  maxTotalTurns: 10_000,
  members: times(199, (n) => ({ name: `scout-${n}`, role: "scout", prompt: "Report what you see." }))
})

/** Every agent posts five notes a turn, for 39 turns. */
const chatter = ScriptedModel.layer(({ messages }, call) => ({
  toolCalls:
    messages.filter(({ role }) => role === "assistant").length < 39
      ? times(5, (n) => ({
          name: "post",
          arguments: { channel: "main", body: `Sighting ${call}.${n}. `.repeat(1 + 4 * n) }
        }))
      : [{ name: "complete", arguments: { summary: "Done." } }]
}))

const record = Effect.gen(function* () {
  for (const [runId, tasks] of Object.entries({ layers, chain })) {
    const { run } = yield* (yield* (yield* Graph).run({ scope, runId, tasks })).result
    assert.equal(run.counts.completed, 10_000)
  }
  const { counts } = yield* (yield* (yield* Crowd).run("Look around.", { scope, runId: "colony" })).result
  assert.ok(counts.events >= 100_000, `The colony has only ${counts.events} events.`)
})

/** Scrolls a view by 120 pixels a frame, for 180 frames from its middle, and gives each frame's length. */
const scrolling = (label: string) => `(async () => {
  const view = document.querySelector('[role=group][aria-label="${label}"]')
  const [side, length] = view.scrollWidth > view.scrollHeight ? ["scrollLeft", view.scrollWidth] : ["scrollTop", view.scrollHeight]
  const frame = () => new Promise((resume) => requestAnimationFrame(() => resume(performance.now())))
  view[side] = length / 2 - 120 * 90
  const [from, lengths] = [view[side], []]
  for (let last = await frame(); lengths.length < 180; last += lengths.at(-1)) {
    view[side] += 120
    lengths.push((await frame()) - last)
  }
  return { lengths, moved: view[side] - from }
})()`

const longestFrame = async (page: Page, tab: string, label: string) => {
  await page.locator(".tabs a", { hasText: tab }).click()
  await page.locator(`[role=group][aria-label="${label}"] a`).first().waitFor()
  const { lengths, moved } = await page.evaluate<{ lengths: Array<number>; moved: number }>(scrolling(label))
  assert.ok(moved > 5000, `${label} moved only ${moved} pixels.`)
  return Math.max(...lengths)
}

/** Usable means that a page with an empty cache has folded the whole journal, and drawn its first view. */
const open = async (browser: Browser, url: string, runId: string, view: string) => {
  const millis: Array<number> = []
  while (true) {
    const page = await browser.newPage()
    // Starting a browser window is no part of the page's time.
    await page.waitForTimeout(1000)
    await page.goto(`${url}#/run?scope=${scope}&runId=${runId}&view=${view}`)
    const drawn = `new Promise(function look(resume) {
      requestAnimationFrame(() => document.querySelector(".node, .tile") ? setTimeout(() => resume(performance.now())) : look(resume))
    })`
    millis.push(await page.evaluate<number>(drawn))
    assert.equal(await page.locator(".history .now").innerText(), "Ended")
    if (millis.length === 3) return { page, millis: median(millis) }
    await page.close()
  }
}

const measure = async (browser: Browser, url: string) => {
  const [wide, long, colony] = [
    await open(browser, url, "layers", "graph"),
    await open(browser, url, "chain", "graph"),
    await open(browser, url, "colony", "agents")
  ]
  const stepBack = async () => {
    await colony.page.locator("[aria-label='Previous event']").click()
    await colony.page.locator(".history[data-past=true]").waitFor()
  }
  return {
    tasks10kUsableMillis: wide.millis,
    chain10kUsableMillis: long.millis,
    events100kUsableMillis: colony.millis,
    graphLongestFrameMillis: await longestFrame(long.page, "Graph", "Task graph"),
    timelineLongestFrameMillis: await longestFrame(wide.page, "Timeline", "Timeline"),
    agentsLongestFrameMillis: await longestFrame(colony.page, "Agents", "Agents"),
    boardLongestFrameMillis: await longestFrame(colony.page, "Board", "Notes"),
    eventsLongestFrameMillis: await longestFrame(colony.page, "Events", "Events"),
    events100kStepBackMillis: await timed(stepBack)
  }
}

export default async (): Promise<Record<string, number>> => {
  if (browserSkips) {
    console.error(`Skipping the benchmark, like ${browserSkips}.`)
    return {}
  }
  const site = await startSite("sqlite")
  assert.ok(site)
  const { layer: store } = await freshStore("sqlite", site.address)
  const swarms = Layer.provide(Layer.merge(Graph.layer, Crowd.layer), chatter)
  return Effect.gen(function* () {
    yield* Effect.provide(record, swarms)
    const { url } = yield* Dashboard.serve()
    const browser = yield* Effect.acquireRelease(Effect.promise(launchBrowser), (opened) =>
      Effect.promise(() => opened.close())
    )
    return yield* Effect.promise(() => measure(browser, url))
  })
    .pipe(Effect.scoped, Effect.provide(store), Effect.runPromise)
    .finally(site.stop)
}
