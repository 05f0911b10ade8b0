import { createSwarm } from "@effect-swarm/core/promise"
import { SqliteStore } from "@effect-swarm/store-sqlite"
import { describe, expect, it } from "@effect/vitest"
import Database from "better-sqlite3"
import { readFileSync } from "node:fs"
import { join } from "node:path"
import { formatOne } from "../../../test-support/formatOne.ts"
import { orders } from "./modules.ts"
import { until, workspace } from "./support.ts"

const scope = "default"

/** An application that has the module's definition, on the command's default store. */
const application = ({ onTestFinished }, cwd) => {
  const reducers = { fulfil: { execute: () => 1 }, audit: { execute: () => 1 } }
  const store = SqliteStore.layer({ path: join(cwd, ".swarm/swarm.db") })
  const swarm = createSwarm({ name: "orders", reducers, onSettled: () => {}, store })
  onTestFinished(() => swarm.close())
  return swarm
}

const nightly = { scope, scheduleId: "nightly", cron: "0 3 1 1 *", tasks: [{ id: "a", reducer: "audit" }] }

describe("schedules", () => {
  it("are listed, paused, run by a worker when asked, and removed", async (test) => {
    const { cwd, json, run, start } = workspace(test, { "o.ts": orders })
    const swarm = application(test, cwd)
    await swarm.schedule({ ...nightly, timeZone: "Asia/Tokyo" })
    expect((await run("schedules")).stdout).toMatch(/nightly .* Asia\/Tokyo +\d{4}-12-31T18:00:00Z +none/)
    await run("schedule", "nightly", "--pause")
    await swarm.schedule({ ...nightly, cron: "* * * * * *" })
    expect(await json("schedule", "nightly", "--pause")).toMatchObject({ unchanged: true })

    const { runId } = await json("schedule", "nightly", "--run-now")
    const worker = start("worker", "o.ts")
    await until(async () => (await swarm.getSchedule({ scope, scheduleId: "nightly" })).last.status === "completed")
    await worker.kill("SIGINT")
    expect((await run("show", runId)).stdout).toContain("of schedule nightly.")
    await until(async () => (await json("schedule", "nightly")).nextAt < Date.now())
    await run("schedule", "nightly", "--unpause")
    expect((await run("schedule", "nightly")).stdout).toMatch(/skipped .*: it was paused\n.* completed .* \(run now\)/)

    expect((await run("schedule", "nightly", "--pause", "--remove")).code).toBe(1)
    expect((await run("schedule", "nightly", "--remove")).code).toBe(0)
    expect([await json("schedules"), (await run("schedule", "nightly")).code]).toEqual([[], 1])
  })
})

describe("check", () => {
  it("finds the unfinished and ending runs and the schedules that other code could not drive", async (test) => {
    const versioned = (fields) => orders.replace('version: "1"', fields)
    const { cwd, json, run } = workspace(test, {
      "same.ts": orders,
      "new.ts": versioned('version: "2"'),
      "accepting.ts": versioned('version: "2", accepts: ["1"]'),
      "lean.ts": orders.replace(/audit: .*/, ""),
      "renamed.ts": orders.replace('"orders"', '"sales"')
    })
    const swarm = application(test, cwd)
    const tasks = [{ id: "a", reducer: "fulfil" }]
    await (
      await swarm.run({ scope, runId: "done", tasks })
    ).result
    for (const runId of ["open", "ending"]) await swarm.enqueue({ scope, runId, tasks })
    await run("cancel", "ending")
    await swarm.schedule(nightly)
    const found = async (...args) => {
      const { runs, schedules } = await json("check", ...args)
      return [...runs.map(({ runId }) => runId).toSorted(), ...schedules.map(({ scheduleId }) => scheduleId)]
    }

    expect((await run("check", "same.ts")).code).toBe(0)
    expect(await run("check", "new.ts")).toMatchObject({ code: 1, stdout: expect.stringContaining('accepts: ["1"]') })
    expect(await found("new.ts")).toEqual(["ending", "open"])
    expect([await found("accepting.ts"), await found("new.ts", "same.ts")]).toEqual([[], []])
    expect(await found("lean.ts")).toEqual(["nightly"])
    expect(await found("renamed.ts")).toEqual(["ending", "open", "nightly"])
    expect(await found("renamed.ts", "--ignore", "orders")).toEqual([])
    expect(await found("renamed.ts", "--scope", "other")).toEqual([])
  })

  it("leaves an older release's store as it is, and says which of its runs no worker would claim", async (test) => {
    const source = `
      import { Swarm } from "@effect-swarm/core"
      export default Swarm.define({ name: "fixtures", agents: { actor: {} }, reducers: { echo: { execute: () => 1 } } })`
    const { cwd, json, run } = workspace(test, { "m.ts": source, "old.db": formatOne("sqlite.db") })
    const path = join(cwd, "old.db")
    // A run that can spawn needs every binding.
    new Database(path).exec(`UPDATE effect_swarm_segments SET data = replace(data, '"dynamic":', '"unused":')`).close()
    const before = readFileSync(path)
    const reasons = async () => {
      const { runs } = await json("check", "m.ts", "--store", "old.db", "--ignore", "colony")
      return Object.fromEntries(runs.map((each) => [`${each.scope} ${each.runId}`, each.reason]))
    }
    const found = await reasons()
    expect(readFileSync(path).equals(before)).toBe(true)
    expect(found["interrupted graph"]).toContain("no worker claims it")
    expect(found["suspended team"]).toContain('the reducer "team"')

    // This one waits for a request, and one that leaves it due also leaves it fit for a worker.
    expect(found["suspended graph"]).toBeUndefined()
    const flags = ["graph", "--scope", "suspended", "--store", "old.db"]
    expect((await run("deny", ...flags, "--all")).code).toBe(0)
    expect((await json("show", ...flags)).run.status).toBe("running")
    expect(await reasons()).toEqual(found)
  })
})
