import { expect, it } from "vitest"
import { inBrowser, visit } from "../../dashboard/test/browser/support.ts"
import { dashboardOf } from "./dashboards.ts"
import { sums } from "./modules.ts"
import { provider, until, workspace } from "./support.ts"

/** Opens a page, and counts its loads from then on. */
const leftOpen = async (url) => {
  const visited = await visit(url.href)
  const loads = []
  visited.page.on("load", () => loads.push(visited.page.url()))
  // The digest's lease has to run out first.
  visited.page.setDefaultTimeout(45_000)
  return { ...visited, loads }
}

inBrowser("a page that is open while its command is killed and repeated", () => {
  it("carries on with npm start -- FOLDER --view", async (test) => {
    let reply
    const { env, requests } = await provider(test, new Promise((resolve) => (reply = resolve)))
    const { npmStart } = workspace(test, { "notes/tea.md": "# Tea\n" }, env)
    const start = () => dashboardOf(npmStart("notes", "--view", "--model", "openai-compatible:m"))
    const first = await start()
    const { loads, runIs } = await leftOpen(first.url)
    await runIs("running")
    await until(() => requests.length > 0)
    await first.kill("SIGKILL")

    reply({ content: JSON.stringify({ title: "Tea", summary: "On tea.", topics: [] }) })
    expect((await start()).url.href).toBe(first.url.href)
    await runIs("completed")
    expect(loads).toEqual([])
  }, 120_000)

  it("carries on with effect-swarm dashboard", async (test) => {
    const { start, write } = workspace(test, { "s.ts": sums })
    const first = await dashboardOf(start("dashboard", "s.ts"))
    const tasks = [{ id: "a", reducer: "value", input: "wait", replay: "safe" }]
    await first.post("/api/runs", { definition: "sums", scope: "default", runId: "night-shift", tasks })
    const { loads, page, runIs } = await leftOpen(first.url)
    await page.getByRole("link", { name: "night-shift" }).first().click()
    await runIs("running")
    await first.kill("SIGKILL")

    write("go", "")
    start("dashboard", "s.ts")
    await runIs("completed")
    expect(loads).toEqual([])
  })
})
