import { describe, expect, it } from "@effect/vitest"
import { orders } from "./modules.ts"
import { until, workspace } from "./support.ts"

describe("runs that wait", () => {
  it("a receiver prints the send that answers it, and a value that is sent twice under one id counts once", async (test) => {
    const { json, paste, run, shell } = workspace(test, { "o.ts": orders, "cut.json": "{" })
    const first = await run("run", "o.ts", "pay", "--run-id", "r")
    expect(first).toMatchObject({ code: 3, stdout: expect.stringContaining("It times out at") })
    for (const [words, said] of [
      [["paid", "yes"], "VALUE takes JSON"],
      [["paid"], "one value or --file"],
      [["paid", "1", "--file", "cut.json"], "one value or --file"],
      [["paid", "--file", "cut.json"], 'The file "cut.json" cannot be read as JSON']
    ])
      expect(await run("send", "r", ...words)).toMatchObject({ code: 1, stderr: expect.stringContaining(said) })

    await shell(`echo '{"a":1}' | $SWARM send r more --file - --request-id once`).done
    const again = await run("send", "r", "more", '{"a":1}', "--request-id", "once")
    expect(again.stdout).toContain("No receive has yet taken 1 value")
    expect((await run("send", "r", "more", "2", "--request-id", "once")).stderr).toContain("its own --request-id")
    expect((await json("show", "r")).unreceived).toEqual([{ topic: "more", count: 1 }])

    const last = await paste(first.stdout, / send /, (line) => `${line.replace("JSON", "-5")} --json`)
    expect([last.code, JSON.parse(last.stdout).tasks[0].result.output]).toEqual([0, [-5, { a: 1 }]])
  })

  it("a parent points to its child, and goes on when that is answered, with the module or without", async (test) => {
    const { json, paste, run } = workspace(test, { "o.ts": orders })
    const answer = async (runId, flags) => {
      const parent = await run("run", "o.ts", "ship", "--run-id", runId)
      const child = await paste(parent.stdout, / show /)
      expect([parent.code, child.stdout]).toEqual([3, expect.stringContaining(`It is a child of run ${runId},`)])
      return paste(child.stdout, / send /, (line) => `${line.replace("JSON", `'"Oslo"'`)} ${flags}`)
    }
    const done = { code: 0, stdout: expect.stringContaining("to Oslo\n\nRun r: completed") }
    await answer("first", "")
    expect((await run("resume", "o.ts")).stdout).toContain("Run first: completed")
    expect(await answer("r", "--module o.ts")).toMatchObject(done)
    expect((await json("runs")).map(({ parent }) => parent?.runId)).toEqual(["r", undefined, "first", undefined])
  })

  it("says that it waits out a long sleep, and for a child that the module does not export", async (test) => {
    const { json, run, start } = workspace(test, { "o.ts": orders.replace("export const Shipping", "const Shipping") })
    const driver = start("run", "o.ts", "sleep", "ship", "--run-id", "r")
    await until(() => driver.seen.stderr.includes("This command waits too."))
    expect(driver.seen.stderr).toMatch(/waiting sleep: the sleep "cool-off", until 20/)
    expect(driver.seen.stderr).toMatch(/left to a worker.* export the definition "shipping"/)
    await driver.kill("SIGINT")
    const { stdout } = await run("runs")
    expect(stdout).toMatch(/shipping +running \(stranded\).* run r\n.*orders +running \(waiting\)/)

    expect((await run("cancel", "r", "--task", "sleep")).code).toBe(0)
    expect((await json("show", "r")).tasks.map(({ status }) => status)).toEqual(["cancelled", "waiting"])
  })

  it("a step that was cut off is answered like a call, and those before it do not run again", async (test) => {
    const { paste, read, run, start } = workspace(test, { "o.ts": orders })
    const driver = start("run", "o.ts", "hang", "--run-id", "r")
    await until(() => read("log").includes("charge"))
    await driver.kill("SIGKILL")
    const held = await run("resume", "o.ts")
    expect(held.stdout).toContain('a step that may or may not have taken effect: "charge"')
    const done = await paste(held.stdout, /--output/, (line) => line.replace("JSON", "42"))
    expect([done.stdout, read("log")]).toEqual([expect.stringContaining("hang:\n  42"), "invoice\ncharge\nsettled r\n"])
  })

  it("lists a few of many steps, a failed one among them, and finds runs by their labels", async (test) => {
    const { json, run } = workspace(test, { "o.ts": orders })
    await run("run", "o.ts", "loop", "--run-id", "a", "--label", "customer=c=17", "--label", "__proto__=x")
    await run("run", "o.ts", "loop", "--run-id", "b", "--label", "customer=c=17")
    const { stdout } = await run("show", "a", "--steps", "2")
    expect(stdout).toMatch(/201 completed, 1 failed.*\nSTEP.*\nflaky .* Error: no luck\nrow 199 .* 199\n$/)
    expect((await json("show", "a", "--task", "loop")).steps).toHaveLength(202)

    const found = async (...labels) =>
      (await json("runs", ...labels.map((label) => `--label=${label}`))).map(({ runId }) => runId)
    expect([await found("customer=c=17"), await found("customer=c=17", "__proto__=x")]).toEqual([["b", "a"], ["a"]])
    for (const flags of [["--label=customer="], ["--label=a=1", "--label=a=2"]])
      expect(await run("runs", ...flags)).toMatchObject({ code: 1, stderr: expect.stringMatching(/^--label /) })
  })

  it("a run that was cancelled without its code says so until resume has run its onSettled", async (test) => {
    const { json, paste, read, run } = workspace(test, { "o.ts": orders })
    await run("run", "o.ts", "pay", "--run-id", "r")
    await run("cancel", "r")
    expect(await json("runs")).toMatchObject([{ status: "cancelled", ending: true }])
    const shown = await run("show", "r")
    expect((await paste(shown.stdout, / resume /, (line) => line.replace("MODULE", "o.ts"))).code).toBe(4)
    expect([read("log"), (await json("show", "r")).ending]).toEqual(["invoice\nsettled r\n", undefined])
  })
})
