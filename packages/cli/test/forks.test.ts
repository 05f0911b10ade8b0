import { RunNotFound } from "@effect-swarm/core"
import { describe, expect, it } from "@effect/vitest"
import { explain } from "../src/terminal/Remedies.ts"
import { cave, desk, sums } from "./modules.ts"
import { workspace } from "./support.ts"

const statuses = ({ tasks }) => tasks.map(({ status }) => status)

describe("fork and rerun", () => {
  it("a fork redoes the edited task and what follows, and leaves the original alone", async (test) => {
    const { json, read, run } = workspace(test, { "s.ts": sums })
    const original = await json("run", "s.ts", "fail", "--run-id", "r")
    const fork = await run("fork", "r", "--task", "b", "--input", '"fine"', "--run-id", "f", "--module", "s.ts")
    expect(fork).toMatchObject({ code: 0, stdout: expect.stringContaining("total:\n  42\n") })
    expect(fork.stderr).toBe("Run f is a fork of r.\nStarted run f.\ncompleted b\ncompleted total\n")
    expect(read("log")).toBe("a\nb\nb\n")
    expect((await run("show", "f")).stdout).toContain("as a fork of r")
    expect(await json("show", "r")).toEqual(original)
  })

  it("without --module a fork is only stored, and the printed command drives it", async (test) => {
    const edits = '\uFEFF{\r\n  "a": { "output": 1 },\r\n  "b": { "output": 2 }\r\n}\r\n'
    const { json, paste, run } = workspace(test, { "s.ts": sums, "edits.json": edits })
    await run("run", "s.ts", "--run-id", "r")
    const { stdout } = await run("fork", "r", "--edits", "edits.json")
    expect((await paste(stdout, / resume /, (line) => line.replace("MODULE", "s.ts"))).stdout).toContain(
      "total:\n  3\n"
    )
    const { runId } = await json("fork", "r", "--at", "6")
    expect(statuses(await json("show", runId))).toEqual(["completed", "pending", "pending"])
  })

  it("says of a copy that was cut short what to do about it", () => {
    expect(explain(new RunNotFound({ scope: "s", runId: "f", copying: true }))).toMatch(
      /cut short\. Repeat that, or prune/
    )
  })

  it("a changed prompt asks for its approvals anew", async (test) => {
    const { json, run } = workspace(test, { "d.ts": desk })
    await run("run", "d.ts", "pay", "--run-id", "r")
    const fork = await json("fork", "r", "--task=-the clerk's", "--prompt", "pay pay", "--module", "d.ts")
    expect(fork.tasks[0].pendingApprovals).toHaveLength(2)
  })

  it("a rerun keeps the successes of a partial run", async (test) => {
    const { paste, read, run } = workspace(test, { "s.ts": sums })
    const { stdout } = await run("run", "s.ts", "fail", "--run-id", "r")
    const again = JSON.parse((await paste(stdout, / rerun /, (line) => `${line} --json`)).stdout)
    expect([again.run.forkedFrom, statuses(again)]).toEqual(["r", ["completed", "failed", "blocked"]])
    expect(read("log")).toBe("a\nb\nb\n")
  })

  it("a fork that cannot work says which flag to mend, and stores nothing", async (test) => {
    const { json, run } = workspace(test, {
      "s.ts": sums,
      "c.ts": cave,
      "utf16.json": Buffer.from("\uFEFF{}", "utf16le"),
      "long.json": '{ "a": { "output": 9007199254740993 } }',
      "comma.json": '{ "a": { "output": 1 }, }',
      "list.json": "[]",
      "typo.json": '{ "a": { "ouput": 1 } }',
      "latin1.json": Buffer.from('{ "a": { "input": "caf\xe9" } }', "latin1")
    })
    await run("run", "s.ts", "--run-id", "r")
    for (const [line, advice] of [
      ["fork r --at 99", "--at is 99, and the run has 11 events"],
      ["fork r --task z --input 1", "give a later --at"],
      ["fork r --task a", "needs both --task"],
      ["fork r --output 1", "needs both --task"],
      ["fork r --task a --input word", "--input takes JSON"],
      ['fork r --task total --output "x" --module s.ts', "Expected number"],
      ["fork r --run-id r", "Choose another --run-id"],
      ["fork r --module c.ts", 'Give the one that defines "sums"'],
      ["fork r --edits none.json", '"none.json" cannot be read'],
      ["fork r --edits latin1.json", "is not UTF-8 text"],
      ["fork r --edits utf16.json", "If it is UTF-16"],
      ["fork r --edits long.json", "9007199254740993 cannot be kept exactly"],
      ["fork r --edits comma.json", '"comma.json" cannot be read as JSON'],
      ["fork r --edits list.json", "must hold an object"],
      ["fork r --edits typo.json", "The edit of a.ouput"],
      ["rerun r", "Use fork with --task"]
    ]) {
      const { code, stderr } = await run(...line.split(" "))
      expect([line, code, stderr]).toEqual([line, 1, expect.stringContaining(advice)])
    }
    expect(await json("runs")).toHaveLength(1)
  })
})
