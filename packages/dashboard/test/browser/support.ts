import { Colony } from "@effect-swarm/colony"
import { Model, Worker } from "@effect-swarm/core"
import { Dashboard } from "@effect-swarm/dashboard"
import { SqliteStore } from "@effect-swarm/store-sqlite"
import { ScriptedModel } from "@effect-swarm/testing"
import { Context, Effect, Exit, Layer, Scope } from "effect"
import { spawn } from "node:child_process"
import { once } from "node:events"
import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { afterAll, beforeAll, describe, expect, onTestFinished } from "vitest"
import { hasBrowser, launchBrowser } from "../../../../test-support/browser.ts"
import { cast } from "../../../colony/test/support.ts"
import { key } from "../../../core/test/support.ts"

export { call, gate, key, never, resultsIn } from "../../../core/test/support.ts"

export const go = Effect.runPromise

export const quick = { pollInterval: 25, drainGrace: 0, abortGrace: 50 }

let browser

/** A suite with a Chromium of its own. It shows the page as `npm run build` left it. */
export const inBrowser = (name, tests) =>
  describe.skipIf(!hasBrowser("The browser tests"))(name, () => {
    beforeAll(async () => void (browser = await launchBrowser()))
    afterAll(() => browser.close())
    tests()
  })

const scoped = async (effect) => {
  const scope = Effect.runSync(Scope.make())
  const close = () => go(Scope.close(scope, Exit.void))
  onTestFinished(close)
  return { value: await go(Scope.extend(effect, scope)), close }
}

export const newFile = () => {
  const folder = mkdtempSync(join(tmpdir(), "swarm-page-"))
  onTestFinished(() => rmSync(folder, { recursive: true }))
  return join(folder, "swarm.db")
}

export const newStore = async (layer = SqliteStore.layer({ path: newFile() })) =>
  (await scoped(Layer.build(layer))).value

/** Runs `child.js` until it has printed its first line. */
export const launch = async (...args) => {
  const child = spawn(process.execPath, [join(import.meta.dirname, "child.js"), ...args], {
    stdio: ["ignore", "pipe", "inherit"]
  })
  const ended = once(child, "exit")
  const kill = () => (child.kill("SIGKILL"), ended)
  onTestFinished(kill)
  const [line] = await Promise.race([
    once(child.stdout, "data"),
    ended.then(() => Promise.reject(new Error("It ended.")))
  ])
  return { child, kill, line: String(line).trim() }
}

/** A dashboard that has only the store. */
export const serveBare = async (store, options = {}) =>
  (await scoped(Effect.provide(Dashboard.serve(options), store))).value

export const finish = async (swarm, tasks, more = {}) => go((await go(swarm.run({ ...key, tasks, ...more }))).result)

/** Starts a colony whose agents play these scripts, and serves it. */
export const hive = async (scripts, options = {}, goal = "Map the cave.") => {
  const model = cast(scripts)
  const { swarm: colony, url } = await serve(Colony.define({ name: "cave", ...quick, ...options }), { model })
  return { url, colony, model, handle: await go(colony.run(goal, key)) }
}

export const times = (length, make) => Array.from({ length }, (_, index) => make(index))

/** A dashboard that drives one definition, as a process of its own would. */
export const serve = async (definition, { hasWorker, model = ScriptedModel.make([]), store, ...options } = {}) => {
  const given = Layer.merge(Layer.succeedContext(store ?? (await newStore())), Model.layer(model))
  const { close, value } = await scoped(
    Effect.gen(function* () {
      const layer = hasWorker ? Layer.merge(definition.layer, Worker.layer(definition)) : definition.layer
      const services = yield* Layer.build(Layer.provideMerge(layer, given))
      const { url } = yield* Effect.provide(Dashboard.serve({ definitions: [definition], ...options }), services)
      return { url, swarm: Context.get(services, definition) }
    })
  )
  return { ...value, close }
}

export const runAt = (url, more = {}) => `${url}#/run?${new URLSearchParams({ scope: "acme", runId: "r", ...more })}`

/** Opens a page. The test fails if the page throws, breaks its content security policy, or calls another origin. */
export const visit = async (url, options = {}) => {
  const context = await browser.newContext(options)
  const page = await context.newPage()
  const faults = []
  page.setDefaultTimeout(20_000)
  page.on("pageerror", (error) => faults.push(error.message))
  page.on("console", (message) => message.text().includes("Content Security Policy") && faults.push(message.text()))
  page.on("request", (request) => new URL(request.url()).origin === new URL(url).origin || faults.push(request.url()))
  onTestFinished(async () => {
    await context.close()
    expect(faults).toEqual([])
  })
  await page.goto(url)

  const named = (role, name, within = page) => within.getByRole(role, { name, exact: true })
  const dialog = page.getByRole("dialog")
  /** A click returns before the page hears of its new address, and the old view may have what is looked for next. */
  const enter = async (link) => {
    const move = await page.evaluateHandle(() => ({
      heard: new Promise((resume) => addEventListener("hashchange", () => resume(), { once: true }))
    }))
    await link.click()
    await move.evaluate(({ heard }) => heard)
  }
  return {
    page,
    named,
    dialog,
    panel: page.getByRole("complementary"),
    press: (name, within) => named("button", name, within).click(),
    enter,
    follow: (name, within) => enter(named("link", name, within)),
    /** Where a button is, once it takes clicks. */
    pointAt: async (button) => {
      // A click that has to wait scrolls the page as it retries, which would move the points that were taken before.
      const element = await button.elementHandle()
      for (const state of ["stable", "enabled"]) await element.waitForElementState(state)
      await button.click({ trial: true })
      const { height, width, x, y } = await button.boundingBox()
      return [x + width / 2, y + height / 2]
    },
    /** The link of a task in the graph, if it has that status. */
    node: (status, id) => named("group", "Task graph").getByRole("link", { name: new RegExp(`^${status} ${id} `) }),
    runIs: (status) => page.locator(".run-header").getByText(status, { exact: true }).waitFor()
  }
}

export const sees = (within, text) => within.getByText(text).filter({ visible: true }).first().waitFor()

export const eventually = (read) => expect.poll(read, { timeout: 20_000 })
