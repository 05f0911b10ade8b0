import { describe, expect, it } from "@effect/vitest"
import { hasPostgres, testDatabase } from "../../../test-support/postgres.ts"
import { hasRedis, sharedRedis } from "../../../test-support/redis.ts"
import { freePort } from "../../../test-support/servers.ts"
import { desk, sums } from "./modules.ts"
import { until, withParameter, workspace } from "./support.ts"

const stores = [
  ["SQLite", true, async () => ({ store: "other/runs.db", stop: async () => {} })],
  [
    "Postgres",
    hasPostgres("the command's Postgres test"),
    () => testDatabase().then(({ schema, stop, url }) => ({ store: withParameter(url, "schema", schema), stop }))
  ],
  [
    "Redis",
    hasRedis("the command's Redis test"),
    () => sharedRedis().then(({ prefix, stop, url }) => ({ store: withParameter(url, "prefix", prefix), stop }))
  ]
]

describe("stores", () => {
  for (const [name, isAvailable, open] of stores) {
    it.runIf(isAvailable)(
      `a suspended run moves to ${name}, where a worker finishes it once it is approved, and it is pruned`,
      async (test) => {
        const { stop, store } = await open()
        test.onTestFinished(stop)
        const { json, read, run, start, write } = workspace(test, { "d.ts": desk })
        const [migrated] = await Promise.all([
          run("migrate", "--store", store),
          run("run", "d.ts", "pay", "--run-id", "r")
        ])
        expect(migrated).toMatchObject({ code: 0, stdout: expect.stringContaining("is up to date") })
        expect(migrated.stdout).not.toMatch(/:\w+@/)

        const worker = start("worker", "d.ts", "--store", store)
        write("r.jsonl", (await run("export", "r")).stdout)
        expect((await run("import", "r.jsonl", "--store", store)).code).toBe(0)
        expect(await json("approve", "r", "--all", "--store", store)).toMatchObject({ status: "accepted" })
        expect((await run("events", "r", "-f", "--store", store)).stdout).toMatch(/status="completed"\n$/)
        expect(read("log")).toBe("1\n")
        await until(() => worker.seen.stdout.includes("Working on desk"))
        expect((await worker.kill("SIGTERM")).code).toBe(0)

        expect(await json("prune", "--before", "1 day", "--store", store)).toEqual({ removed: 0 })
        expect(await json("prune", "--before", "2999-01-01", "--store", store)).toEqual({ removed: 1 })
      },
      120_000
    )
  }

  it("a cut or damaged export is refused by its line, and imports nothing", async (test) => {
    const { run, start, write } = workspace(test, { "s.ts": sums })
    await run("run", "s.ts", "--run-id", "r")
    const whole = (await run("export", "r")).stdout
    write("cut", whole.split("\n").slice(0, 5).join("\n"))
    write("changed", whole.replace('"body":42', '"body":43'))
    const [cut, changed] = await Promise.all(["cut", "changed"].map((file) => run("import", file, "--store", "b.db")))
    expect(cut).toMatchObject({ code: 1, stderr: expect.stringContaining("line 6: the export ends there") })
    expect(changed).toMatchObject({ code: 1, stderr: expect.stringContaining("line 11: it does not match its check") })
    const importer = start("import", "--store", "b.db", "--json")
    importer.child.stdin.end(`\uFEFF${whole.replaceAll("\n", "\r\n")}`)
    expect(JSON.parse((await importer.done).stdout)).toEqual({ scope: "default", runId: "r" })
    expect((await run("export", "r", "--store", "b.db")).stdout).toBe(whole)
  })

  it("no error shows a store's password", async (test) => {
    const { run } = workspace(test)
    const address = `user:hunter2@127.0.0.1:${await freePort()}`
    const results = await Promise.all([
      run("runs", "--store", `postgres://${address}/db`),
      run("runs", "--store", `redis://${address}`),
      run("runs", "--store", `mysql://${address}`),
      run("runs", `postgres://${address}/db`)
    ])
    for (const { code, stderr, stdout } of results) {
      expect({ code, stdout }).toEqual({ code: 1, stdout: "" })
      expect(stderr).toMatch(/postgres|redis/i)
      expect(stderr).not.toContain("hunter2")
    }
  })

  it("an archived run is listed apart until it is restored", async (test) => {
    const { json, run } = workspace(test, { "s.ts": sums })
    for (const id of ["old", "new"]) await run("run", "s.ts", "--run-id", id)
    const ids = async (...flags) => (await json("runs", ...flags)).map(({ runId }) => runId)
    expect(await json("archive", "new")).toEqual({ scope: "default", runId: "new", archived: true })
    expect([await ids(), await ids("--archived"), (await json("show")).run.runId]).toEqual([["old"], ["new"], "old"])
    await run("restore", "new")
    expect([await ids(), await ids("--archived")]).toEqual([["new", "old"], []])
  })

  it("prune refuses a time that is ambiguous or doesn't exist", async (test) => {
    const { run } = workspace(test)
    for (const result of await Promise.all(["01/02/2026", "2026-02-31"].map((at) => run("prune", "--before", at)))) {
      expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining("--before takes") })
    }
  })
})
