import { describe, expect, it } from "@effect/vitest"
import { desk } from "./modules.ts"
import { jsonLines, until, workspace } from "./support.ts"

describe("answering a suspended run", () => {
  it("each verdict reaches its own call, and can be repeated but not changed", async (test) => {
    const { json, read, run } = workspace(test, { "d.ts": desk })
    expect((await run("run", "d.ts", "pay", "pay", "--run-id", "r")).code).toBe(3)
    const [one, two] = await json("approvals")
    expect(two).toMatchObject({ runId: "r", tool: "pay", arguments: { cents: 2 } })

    expect((await run("deny", "r", one.approvalId, "--reason", "too late", "--by", "desk 4")).code).toBe(0)
    const [repeated, changed, unknown] = await Promise.all([
      run("deny", "--run-id", "r", one.approvalId),
      run("approve", "r", one.approvalId),
      run("approve", "r", "nope")
    ])
    expect(repeated.code).toBe(0)
    expect(changed).toMatchObject({ code: 1, stderr: expect.stringContaining("was already denied") })
    expect(unknown).toMatchObject({ code: 1, stderr: expect.stringContaining('no approval with the id "nope"') })

    const last = await run("approve", "r", two.approvalId, "--arguments", '{"cents":9}', "--module", "d.ts")
    expect(last).toMatchObject({ code: 0, stdout: expect.stringContaining("Reason: too late; paid 9") })
    expect(read("log")).toBe("9\n")
    const events = jsonLines((await run("events", "r", "--json")).stdout)
    expect(events.find(({ type }) => type === "approval.answered").by).toBe("desk 4")
  })

  it("the printed commands give a client's result and raise a budget", async (test) => {
    const { paste, run } = workspace(test, { "d.ts": desk }, { CALLS: "2" })
    const asked = await run("run", "d.ts", "ask")
    expect(asked.stdout).toContain('waits for the result of: ask {"cents":1}')
    const answered = await paste(asked.stdout, /--output/, (line) => line.replace("JSON", `'"blue"'`))
    expect(answered).toMatchObject({ code: 0, stdout: expect.stringContaining("  blue\n") })

    const poor = workspace(test, { "d.ts": desk }, { CALLS: "0" })
    const { stdout } = await poor.run("run", "d.ts", "pay")
    expect(stdout).toContain("waits for budget")
    const raised = await poor.paste(stdout, /--raise-budget/, (line) => line.replace('"usd":AMOUNT', '"modelCalls":5'))
    expect(raised.stdout).toContain("waits for approval")
  })

  it("a call that a crash cut off is not run again, and takes the result that is given", async (test) => {
    const { paste, read, run, start } = workspace(test, { "d.ts": desk })
    const driver = start("run", "d.ts", "hang", "--run-id", "r")
    await until(() => read("log"))
    await driver.kill("SIGKILL")
    const { stdout } = await run("resume", "d.ts")
    expect(stdout).toContain("may or may not have taken effect: hang")
    const early = await run("reconcile", "r", "--retry", "--", "-the clerk's")
    expect(early).toMatchObject({ code: 1, stderr: expect.stringContaining("Reconcile each with --call and --retry") })
    expect((await run("show", "--task=-the clerk's")).stdout).toContain("reconcile it with --call and --retry")
    const answered = await paste(stdout, /--output/, (line) => line.replace("JSON", `'"it went through"'`))
    expect(answered).toMatchObject({ code: 0, stdout: expect.stringContaining("it went through") })
    expect(read("log")).toBe("1\n")
  })
})
