import { describe, expect, it } from "@effect/vitest"
import { readdirSync } from "node:fs"
import { canStartRedis, startRedis } from "../../../test-support/redis.ts"
import { freePort } from "../../../test-support/servers.ts"
import { stores } from "./everyStore.ts"
import { desk, sums } from "./modules.ts"
import { until, workspace } from "./support.ts"

describe("stores", () => {
  for (const [name, isAvailable, open] of stores) {
    it.runIf(isAvailable)(
      `a suspended run moves to ${name}, where a worker finishes it once it is approved, and it is pruned`,
      async (test) => {
        const { stop, store } = await open()
        test.onTestFinished(stop)
        const { json, read, run, start, write } = workspace(test, { "d.ts": desk })
        // The second would succeed if the first had created the store.
        for (const command of ["runs", "approvals"]) expect((await run(command, "--store", store)).code).toBe(1)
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
    for (const mark of ["\uFEFF", ""]) {
      write("utf16", Buffer.from(mark + whole, "utf16le"))
      expect(await run("import", "utf16")).toMatchObject({ code: 1, stderr: expect.stringContaining("UTF-16") })
    }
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

  it("an address that is not meant as a file is refused, and makes none", async (test) => {
    const { cwd, run } = workspace(test)
    const url = `postgresql://user:hunter2@127.0.0.1:${await freePort()}/db`
    for (const store of [`"${url}"`, `jdbc:${url}`, "~/x.db", "file:./dev.db", "host=127.0.0.1 password=hunter2", ""]) {
      const { run: withVariable } = workspace(test, {}, { EFFECT_SWARM_STORE: store })
      const [flag, variable] = [await run("migrate", "--store", store), await withVariable("migrate")]
      expect([flag, variable]).toMatchObject([
        { code: 1, stderr: expect.stringMatching(/^--store /) },
        { code: 1, stderr: expect.stringMatching(/^EFFECT_SWARM_STORE /) }
      ])
      expect(flag.stderr + variable.stderr).not.toContain("hunter2")
    }
    expect(readdirSync(cwd)).toEqual([])
  })

  it("a command that only reads or steers creates nothing", async (test) => {
    const { cwd, json, run } = workspace(test, { "s.ts": sums })
    for (const line of [
      "show",
      "cancel r",
      "fork r",
      "resume s.ts",
      "rerun r --module s.ts",
      "export r",
      "dashboard"
    ]) {
      expect([line, (await run(...line.split(" "))).code]).toEqual([line, 1])
      expect((await run(...line.split(" "), "--store", "a/b.db")).stderr).toContain('no store at "a/b.db"')
    }
    expect([await json("runs"), await json("prune", "--before", "1d")]).toEqual([[], { removed: 0 }])
    expect(readdirSync(cwd)).toEqual(["s.ts"])
  })

  it.runIf(canStartRedis("the command's test of a Redis that can lose runs"))(
    "a Redis that can lose runs is refused, with the --store that accepts it",
    async (test) => {
      const { stop, url } = await startRedis({ settings: { appendonly: "no" } })
      test.onTestFinished(stop)
      const { run } = workspace(test, { "s.ts": sums })
      for (const args of [["run", "s.ts"], ["migrate"], ["worker", "s.ts"]]) {
        const refused = await run(...args, "--store", url)
        expect(refused).toMatchObject({ code: 1, stderr: expect.stringMatching(/--store '.*\?durable=false'/) })
      }
      expect((await run("run", "s.ts", "--store", `${url}?durable=false`)).code).toBe(0)
    }
  )

  it("prune removes the runs of other scopes only when it is told to", async (test) => {
    const { json, run } = workspace(test, { "s.ts": sums })
    for (const scope of ["default", "ann", "bob"]) await run("run", "s.ts", "--scope", scope)
    const prune = (...flags) => run("prune", "--before", "2999-01-01", "--json", ...flags)
    expect(await prune()).toMatchObject({ code: 1, stderr: expect.stringContaining("give --scope or --all-scopes") })
    await prune("--scope", "ann")
    expect((await json("runs")).map(({ scope }) => scope)).toEqual(["bob", "default"])
    expect((await prune("--all-scopes", "--limit", "2")).stderr).toContain("There may be more")
    expect(await json("runs")).toEqual([])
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
