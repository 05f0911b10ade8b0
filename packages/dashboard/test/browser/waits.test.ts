import { Swarm } from "@effect-swarm/core"
import { expect, test } from "vitest"
import {
  eventually,
  finish,
  gate,
  go,
  inBrowser,
  key,
  never,
  newStore,
  quick,
  runAt,
  sees,
  serve,
  visit
} from "./support.ts"

const defined = (reducers) => Swarm.define({ name: "orders", ...quick, reducers })

const task = (id) => ({ id, reducer: id })

inBrowser("runs that wait", () => {
  test("a receiver is sent a value, its child is reached and cancelled, and labels filter the list", async () => {
    const definition = defined({
      ship: { execute: (_, { sleep }) => sleep("transit", "24 hours") },
      fulfil: {
        execute: async (_, { receive, runChild, step }) => {
          await step("invoice", () => ({ number: "<b>INV-7</b>" }))
          const { cents } = await receive("payment", { topic: "paid", timeout: "3 days" })
          return `${cents} ${(await runChild("parcel", definition, { tasks: [task("ship")] })).run.status}`
        }
      }
    })
    const { swarm, url } = await serve(definition)
    await finish(swarm, [], { runId: "other" })
    await finish(swarm, [task("fulfil")], { labels: { customer: "c-17" } })
    await go(swarm.send(key, "refund", "too early"))
    const { dialog, enter, follow, named, page, panel, press, runIs } = await visit(runAt(url))

    await sees(page.locator(".banner"), /Waiting for a value on the topic paid, until /)
    await follow("1 value not received")
    await named("region", "Values not received").getByText("refund").click()
    await sees(page, "too early")

    await follow("Show")
    await press("Send a value", panel)
    expect(await named("textbox", "Topic").inputValue()).toBe("paid")
    await named("textbox", "Value").fill("{ cents: 5 }")
    await press("Send it")
    await sees(dialog.getByRole("alert"), "The value must be JSON")
    await named("textbox", "Value").fill('{ "cents": 5 }')
    await press("Send it")

    await sees(page.locator(".banner"), "Waiting for the child run parcel")
    await enter(named("region", "Child runs").getByRole("link"))
    await sees(page.locator(".banner"), /Waiting for the sleep transit, until /)
    await follow("Show")
    await press("Cancel the task")
    await press("End it for good")
    await runIs("partial")
    await follow("child of r")
    await sees(named("region", "Output"), "5 partial")

    await follow("Steps")
    await eventually(() => panel.locator("summary strong").allTextContents()).toEqual(["invoice", "payment", "parcel"])
    await panel.locator("summary").first().press("Enter")
    await sees(named("region", "Result"), "<b>INV-7</b>")

    await follow("Timeline")
    for (const kind of ["value", "child"])
      await sees(page.locator(".account"), new RegExp(`Waiting for a ${kind}\\D+\\d`))

    await follow("customer=c-17")
    await eventually(() => page.locator(".runs tbody tr").count()).toBe(2)
    await press("customer=c-17")
    await eventually(() => page.locator(".runs tbody tr").count()).toBe(3)
    await named("textbox", "Filter by label").fill("customer=c-18")
    await page.keyboard.press("Enter")
    await sees(page, "No run matches")
  })

  test("two uncertain steps are answered as calls are", async () => {
    const [began, store] = [[gate(), gate()], await newStore()]
    const charging = (run) =>
      defined({
        charge: {
          execute: (_, { step }) => Promise.all(["card", "mail"].map((name, index) => step(name, () => run(index))))
        }
      })
    const first = await serve(
      charging((index) => (began[index].open(), never())),
      { store }
    )
    await go(first.swarm.run({ ...key, tasks: [task("charge")] }))
    await Promise.all(began)
    await first.close()
    const { swarm, url } = await serve(
      charging(() => "again"),
      { store }
    )
    await go((await go(swarm.resume(key))).result)
    const { enter, named, page, press } = await visit(url)

    await enter(page.getByRole("link", { name: /Check whether (card|mail) took effect/ }))
    await press("Give the result", named("region", "Did card take effect?"))
    await named("textbox", "Result").fill('"given"')
    await press("Give it")
    await sees(named("region", "Did card take effect?"), "Its result has been given")
    await press("Run it again", named("region", "Did mail take effect?"))
    await eventually(async () => (await go(swarm.get(key))).tasks[0].result?.output).toEqual(["given", "again"])
  })

  test("a schedule is paused, run now and removed, and its run leads back to it", async () => {
    const { swarm, url } = await serve(defined({ report: { execute: () => "sent" } }), { hasWorker: true })
    await go(swarm.schedule({ scope: "acme", scheduleId: "yearly", cron: "@yearly", tasks: [task("report")] }))
    const { enter, follow, named, page, press, runIs } = await visit(url)
    const card = named("article", "yearly")

    await follow("Schedules")
    await sees(card, /\(in \d+/)
    await press("Pause")
    await sees(card, "None while it is paused")
    await press("Run now")
    await press("Start its run")
    await sees(card, "completed")
    await enter(card.locator(".facts").getByRole("link"))
    await runIs("completed")
    await enter(page.getByRole("link", { name: /^yearly, tick of / }))
    await sees(named("list", "Latest ticks"), "run by hand")
    await press("Remove")
    await press("Remove it")
    await eventually(async () => (await go(swarm.listSchedules())).items).toEqual([])
  })
})
