import { Swarm } from "@effect-swarm/core"
import { expect, test } from "vitest"
import { gate, go, inBrowser, key, quick, runAt, sees, serve, visit } from "./support.ts"

inBrowser("a fleet", () => {
  test("a task names its limit and a run its queue, and the status page counts both", async () => {
    const release = gate()
    const host = "host:<b>a</b>"
    const fetch = { rateLimit: { key: host, concurrency: 1 }, execute: () => release }
    const { swarm, url } = await serve(Swarm.define({ name: "crawler", ...quick, reducers: { fetch } }))
    const tasks = [{ id: "page", reducer: "fetch" }]
    await go(swarm.run({ scope: "globex", runId: "holder", tasks }))
    await expect.poll(async () => (await go(swarm.status())).limits).toHaveLength(1)
    await go(swarm.run({ ...key, tasks }))
    for (const runId of ["first", "second"])
      await go(swarm.enqueue({ scope: "acme", runId, tasks, priority: 5, queue: { key: "customer:17" } }))
    const { follow, named, page, runIs } = await visit(runAt(url, { view: "timeline" }))

    const banner = page.locator(".banner")
    await sees(banner, `Waiting for the limit "${host}"`)
    await sees(page.locator(".account"), /Waiting for a limit\s*\d/)
    await page.goto(runAt(url, { view: "events" }))
    await sees(page.locator(".event", { hasText: "task.parked" }), host)

    await follow("Runs")
    await sees(page.getByRole("row", { name: /^second/ }), 'waits for its turn in the queue "customer:17"')
    await sees(page.getByRole("row", { name: /^second/ }), "priority 5")
    await follow("second")
    await sees(banner, 'The run waits for its turn in the queue "customer:17".')

    await follow("See the queues")
    const cells = (title) => named("region", title).getByRole("cell").allInnerTexts()
    await sees(named("region", "Limits"), host)
    expect(await cells("Due runs")).toEqual(["crawler", "acme", "1", expect.stringMatching(/\d/)])
    expect(await cells("Limits")).toEqual([host, expect.stringMatching(/acme\s*· 1 waiting\s*globex/), "1", "1"])
    expect(await cells("Queues")).toEqual(["customer:17", "acme", "1", "1"])
    await follow("globex")
    await sees(page, "No unfinished run is in a queue.")
    expect(await cells("Limits")).toEqual([host, "globex", "1", "0"])

    release.open()
    await page.goto(runAt(url, { view: "timeline" }))
    await runIs("completed")
    await sees(page.locator(".account"), /Waiting for a limit\s*\d/)
  })
})
