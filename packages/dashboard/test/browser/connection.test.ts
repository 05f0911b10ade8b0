import { Swarm } from "@effect-swarm/core"
import { SqliteStore } from "@effect-swarm/store-sqlite"
import { ScriptedModel } from "@effect-swarm/testing"
import { expect, test } from "vitest"
import {
  call,
  eventually,
  finish,
  gate,
  go,
  inBrowser,
  key,
  launch,
  newFile,
  newStore,
  quick,
  runAt,
  sees,
  serve,
  times,
  visit
} from "./support.ts"

const desk = Swarm.define({
  name: "desk",
  ...quick,
  agents: { a: { tools: { pay: { description: "Pays.", needsApproval: true, execute: () => 1 } } } }
})

const ask = [{ id: "t", agent: "a", prompt: "Pay." }]

const model = () => ScriptedModel.make(() => call("pay"))

inBrowser("the connection and the sign-in", () => {
  test("a stopped server is shown as offline, and as live once it goes on", async () => {
    const path = newFile()
    const { swarm } = await serve(desk, { store: await newStore(SqliteStore.layer({ path })), model: model() })
    await finish(swarm, ask)
    const { child, line: url } = await launch("serve", path)
    const { page } = await visit(runAt(url))
    await sees(page, /^Live$/)
    child.kill("SIGSTOP")
    for (const text of [/^Offline$/, "Reconnecting…", "The server does not answer. This is the run as it was at"])
      await sees(page, text)
    child.kill("SIGCONT")
    await sees(page, /^Live$/)
  })

  test("a stream that is held up, as by a proxy, does not hold the page up", async () => {
    const work = gate()
    const { swarm, url } = await serve(
      Swarm.define({ name: "one", ...quick, reducers: { one: { execute: () => work } } })
    )
    await go(swarm.run({ ...key, tasks: [{ id: "a", reducer: "one" }] }))
    const { page, runIs } = await visit(url)
    const asked = gate()
    await page.route("**/events?*", asked.open)
    await page.goto(runAt(url))
    await asked
    work.open()
    await runIs("completed")
  })

  test("a link with an old or a cut-off token, or a senseless parameter, still opens the run", async () => {
    const { swarm, url } = await serve(desk, { model: model() })
    await finish(swarm, ask)
    const { page, runIs } = await visit(url)
    await sees(page, "Approve pay")
    for (const [token, more] of [
      ["old", { at: "0" }],
      [`${url.split("=")[1].slice(0, 9)}…`, { at: "abc", view: "nope" }]
    ]) {
      await page.goto(runAt(url.replace(/=.*/, `=${token}`), more))
      await runIs("suspended")
    }
    await page.route("**/access", (route) =>
      route.request().headers().authorization === "Bearer unchecked" ? route.abort() : route.continue()
    )
    await page.goto(runAt(url.replace(/=.*/, "=unchecked")))
    await runIs("suspended")
  })

  test("under authorise, an expired session is told so, and the next user sees nothing of the last", async () => {
    const users = { ada: { scopes: ["acme", "apex"], write: true }, bob: { scopes: ["bobco"], write: true } }
    let user = "ada"
    const { swarm, url } = await serve(desk, { model: model(), authorise: () => users[user] })
    for (const scope of users.ada.scopes) await finish(swarm, ask, { scope, runId: "order-1" })
    const { named, page } = await visit(url, { viewport: { width: 360, height: 700 } })
    for (const scope of users.ada.scopes) await sees(named("region", "Inbox"), `${scope} › order-1`)

    user = undefined
    await sees(page, "You are not signed in")
    expect(await page.getByRole("textbox").count()).toBe(0)
    await page.evaluate(() => {
      globalThis.hasLeaked = false
      const look = () => (globalThis.hasLeaked ||= document.body.textContent.includes("order-1"))
      new MutationObserver(look).observe(document.body, { subtree: true, childList: true })
    })
    user = "bob"
    await sees(page, "Nothing waits for a person.")
    expect(await page.evaluate(() => globalThis.hasLeaked)).toBe(false)
  })

  test("the Definition filter has those of runs that are not loaded", async () => {
    const store = await newStore()
    const define = (name) => Swarm.define({ name, ...quick, reducers: { one: { execute: () => 1 } } })
    const [rare, common] = [await serve(define("rare"), { store }), await serve(define("common"), { store })]
    await finish(rare.swarm, [{ id: "a", reducer: "one" }])
    await Promise.all(times(60, (index) => finish(common.swarm, [{ id: "a", reducer: "one" }], { runId: `r${index}` })))
    const { named } = await visit(common.url)
    await eventually(() => named("combobox", "Definition").locator("option").allInnerTexts()).toEqual([
      "Any definition",
      "common",
      "rare"
    ])
  })
})
