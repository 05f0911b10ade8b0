import { describe, expect, it } from "@effect/vitest"
import Database from "better-sqlite3"
import { get } from "node:http"
import { join } from "node:path"
import { cave, desk } from "./modules.ts"
import { until, workspace } from "./support.ts"

/** A task for each argument. They share one permit, and end once the file `go` is there. */
const crawler = `
import { Swarm } from "@effect-swarm/core"
import { existsSync } from "node:fs"
import { setTimeout as sleep } from "node:timers/promises"

const execute = async () => {
  while (!existsSync("go")) await sleep(10)
}

export default Swarm.define({
  name: "crawler",
  pollInterval: 50,
  drainGrace: "30 seconds",
  reducers: { fetch: { rateLimit: { key: "host:\\u001b[2Ja", concurrency: 1 }, execute } }
})

export const tasks = (ids) => ids.map((id) => ({ id, reducer: "fetch" }))
`

describe("a fleet", () => {
  it("runs are enqueued with a priority and a queue, and status, runs and show say what waits", async (test) => {
    const { json, run } = workspace(test, { "c.ts": crawler, "cave.ts": cave })
    expect(await json("status")).toEqual({ due: [], limits: [], queues: [] })
    const enqueue = (...flags) => json("run", "c.ts", "a", "--enqueue", "--queue", "customer 17", ...flags)
    expect(await enqueue("--run-id", "first", "--scope", "other")).toEqual({ scope: "other", runId: "first" })
    await enqueue("--run-id", "second", "--priority", "-3")
    await run(
      "run",
      "cave.ts",
      "--enqueue",
      "--run-id",
      "colony",
      "--priority",
      "7",
      "--queue",
      "q",
      "--queue-concurrency",
      "2"
    )

    const { stdout } = await run("status")
    expect(stdout).toMatch(/other +crawler +1 +\d/)
    expect(stdout).toMatch(/"customer 17" +1 +1 +default \(1 waiting\), other\n/)
    expect(stdout).toContain("Nothing holds or waits for a limit.")
    expect((await run("status", "--limit", "1")).stdout).toContain("… and 1 more")
    expect(JSON.stringify(await json("status", "--scope", "default"))).not.toContain("other")

    expect(await json("runs", "--definition", "cave")).toMatchObject([
      { priority: 7, queue: { key: "q", concurrency: 2 } }
    ])
    expect((await run("runs")).stdout).toMatch(
      /second .*running \(waiting\) .* -3 +"customer 17" \(1 at a time\) +its turn in the queue "customer 17"/
    )
    expect((await run("show", "second")).stdout).toContain(
      'Priority: -3\nQueue: "customer 17" (1 at a time)\nIt waits for its turn in the queue "customer 17".'
    )

    for (const [flags, remedy] of [
      [["--priority", "1"], "Add --enqueue"],
      [["--enqueue", "--queue-concurrency", "2"], "is for --queue"],
      [["--enqueue", "--view"], "drives nothing"],
      [["--enqueue", "--priority", "1.5"], "whole number"],
      [["--enqueue", "--run-id", "second"], "already exists"]
    ])
      expect(await run("run", "c.ts", ...flags)).toMatchObject({ code: 1, stderr: expect.stringContaining(remedy) })
  })

  it("a worker keeps to --per-scope, and serves its health and the metrics until it has drained", async (test) => {
    const { json, run, start, write } = workspace(test, { "c.ts": crawler })
    await run("run", "c.ts", "a", "b", "--enqueue", "--run-id", "first")
    await run("run", "c.ts", "a", "--enqueue", "--run-id", "second")
    const worker = start("worker", "c.ts", "--per-scope", "1", "--port", "0", "--status-interval", "50ms", "--json")
    await until(() => worker.seen.stdout.endsWith("}\n"))
    const url = new URL(JSON.parse(worker.seen.stdout).url)
    expect(url.hostname).toBe("127.0.0.1")
    const ask = (path, init?) => fetch(new URL(path, url), init)
    const metrics = async () => (await ask("/metrics")).text()

    await until(async () =>
      (await metrics()).includes(String.raw`effect_swarm_limit_waiters{key="host:\\u001b[2Ja"} 1`)
    )
    expect(await metrics()).toContain('effect_swarm_due_runs{scope="default",definition="crawler"} 1\n')
    expect(await metrics()).toContain("# TYPE effect_swarm_commit_ms histogram\n")
    expect(await (await ask("/health")).json()).toEqual({ status: "ok", capacity: 20, runs: 1 })
    await until(async () => (await json("show", "first")).tasks.some(({ limit }) => limit))
    expect((await run("show", "first")).stdout).toContain(String.raw`Waits for the limit "host:\u001b[2Ja".`)
    expect((await run("status")).stdout).toMatch(/"host:\\u001b\[2Ja" +1 +1 +default/)

    expect((await ask("/")).status).toBe(404)
    expect((await ask("/health", { method: "POST" })).status).toBe(405)
    const renamed = await new Promise((resolve) =>
      get(new URL("/metrics", url), { headers: { host: "app.example" } }, resolve)
    )
    expect(renamed.resume().statusCode).toBe(403)
    expect(await run("worker", "c.ts", "--port", url.port)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("Give another --port")
    })
    expect((await run("worker", "c.ts", "--host", "localhost")).stderr).toContain("are for --port")

    const stopped = worker.kill("SIGTERM")
    await until(async () => (await ask("/health")).status === 503)
    expect(await (await ask("/health")).json()).toMatchObject({ status: "draining" })
    write("go", "")
    expect((await stopped).code).toBe(0)
  })

  it("a damaged run is noted, and hides no other from a list", async (test) => {
    const { cwd, run } = workspace(test, { "d.ts": desk })
    for (const runId of ["whole", "torn"]) await run("run", "d.ts", "pay", "--run-id", runId)
    const database = new Database(join(cwd, ".swarm/swarm.db"))
    database.exec(`UPDATE effect_swarm_runs SET summary = '{', signature = '{' WHERE run_id = '"torn"'`)
    database.close()
    for (const command of ["approvals", "runs"]) {
      const { code, stderr, stdout } = await run(command, "--json")
      expect([code, JSON.parse(stdout)]).toMatchObject([0, [{ runId: "whole" }]])
      expect(stderr).toMatch(/leaves out 1 run that cannot be read:\n {2}torn, in the scope default: .* is damaged/)
    }
    // The newest run is the damaged one, and no other may pass for it.
    expect(await run("show")).toMatchObject({ code: 1, stderr: expect.stringMatching(/"torn".* is damaged/) })
    expect(await run("resume", "d.ts")).toMatchObject({ code: 3, stderr: expect.stringContaining("leaves out 1 run") })
  })
})
