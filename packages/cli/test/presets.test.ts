import { describe, expect, it } from "@effect/vitest"
import { join } from "node:path"
import { dashboardOf } from "./dashboards.ts"
import { cave, sums } from "./modules.ts"
import { repository, until, workspace } from "./support.ts"

const presetsOf = async ({ get }) => {
  const { items } = await (await get("/api/definitions")).json()
  return Object.fromEntries(items.map(({ name, preset }) => [name, preset]))
}

/** A module with this name, and these exports beside its definition. */
const moduleOf = (name, exports, version = "1") => `
import { Swarm } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
export default Swarm.define({ name: "${name}", version: "${version}", reducers: { echo: { execute: () => 1 } } })
${exports}`

describe("what the dashboard offers as a new run", () => {
  it("each example's preset comes to the same end as its run", async (test) => {
    const { json, start } = workspace(test)
    const paths = ["colony", "debate", "digest", "refund-desk", "research-rounds"].map((name) =>
      join(repository, "examples", name)
    )
    const server = await dashboardOf(start("dashboard", ...paths))
    const presets = await presetsOf(server)
    const endOf = ({ colony, run, tasks }) => ({
      status: run.status,
      context: run.context,
      outcome: colony?.output ?? tasks.map(({ status, task }) => `${task.id} ${status}`).toSorted()
    })
    const statuses = []
    for (const path of paths) {
      const expected = await json("run", path, "--store", "own.db")
      const { definition } = expected.run
      const key = { scope: "default", runId: definition }
      expect((await server.post("/api/runs", { ...key, definition, ...presets[definition] })).ok).toBe(true)
      await until(async () => (await json("runs", "--definition", definition))[0].status !== "running")
      expect(endOf(await json("show", definition))).toEqual(endOf(expected))
      statuses.push(expected.run.status)
    }
    expect(statuses).toEqual(["completed", "completed", "completed", "suspended", "completed"])
  }, 120_000)

  it("a module that can't give its tasks has no preset, and holds up no other", async (test) => {
    const lacking = {
      none: "",
      throws: 'export const tasks = () => { throw new Error("Give an order.") }',
      dies: 'export const tasks = Effect.die("No.")',
      hangs: "export const tasks = () => new Promise(() => {})",
      clings: "export const tasks = Effect.uninterruptible(Effect.never)",
      wrong: "export const tasks = 3",
      twice: "export const tasks = []"
    }
    const files = {
      ...Object.fromEntries(Object.entries(lacking).map(([name, text]) => [`${name}.ts`, moduleOf(name, text)])),
      "twice-2.ts": moduleOf("twice", lacking.twice, "2"),
      "c.ts": cave
    }
    const server = await dashboardOf(workspace(test, files).start("dashboard", ...Object.keys(files)))
    expect(await presetsOf(server)).toEqual({ cave: { goal: "Map the cave." } })
    expect((await server.kill("SIGINT")).code).toBe(0)
  })

  it("--view offers the module's own tasks, and npm start its folder", async (test) => {
    const { cwd, npmStart, start } = workspace(test, { "s.ts": sums, "notes/tea.md": "# Tea\n" })
    const servers = [start("run", "s.ts", "fail", "--view"), npmStart("notes", "--view", "--store", "digest.db")]
    const [ofRun, ofStart] = await Promise.all(servers.map((server) => dashboardOf(server).then(presetsOf)))
    expect(ofRun.sums.tasks[1]).toEqual({ id: "b", reducer: "value", dependsOn: ["a"] })
    expect(ofStart.digest).toMatchObject({
      tasks: [{ id: "plan" }, { id: "join" }],
      context: { folder: join(cwd, "notes") }
    })
  })
})
