import { describe, expect, it } from "@effect/vitest"
import { until, workspace } from "./support.ts"

/** A task for each argument. A priced reply costs $0.30, and the estimate of a call is $0.10. */
const spender = `
import { Swarm } from "@effect-swarm/core"
import * as ScriptedModel from "@effect-swarm/testing/ScriptedModel"
import { appendFileSync } from "node:fs"

const priced = { price: { input: 0, output: 100 }, maxOutputTokens: 1000 }
const counted = { text: "Done.", usage: { inputTokens: 0, outputTokens: 3000 } }
const agent = (script, options) => ({ model: ScriptedModel.make(script, options) })

export default Swarm.define({
  name: "spender",
  leaseTtl: "1 second",
  concurrency: 1,
  agents: {
    exact: agent(() => counted, priced),
    uncounted: agent(() => ({ text: "Done.", usage: null }), priced),
    unpriced: agent(() => counted, { id: "unpriced" }),
    slow: agent(() => (appendFileSync("log", "called"), new Promise(() => {})), priced)
  }
})

export const tasks = (agents) => agents.map((agent) => ({ id: agent, agent, prompt: "Go." }))
`

describe("what a run spent", () => {
  it("is marked where it is estimated or unpriced", async (test) => {
    const { run } = workspace(test, { "s.ts": spender })
    for (const [agents, tokens, cost] of [
      ["exact", "3,000 tokens", "$0.30"],
      ["unpriced", "3,000 tokens", "unpriced"],
      ["exact unpriced", "6,000 tokens", "$0.30 + unpriced"],
      ["uncounted", " tokens (estimated)", "$0.10 (estimated)"],
      ["exact uncounted unpriced", " estimated)", "$0.40 ($0.10 estimated) + unpriced"]
    ]) {
      const ending = `${tokens}, ${cost}.\n`
      expect((await run("run", "s.ts", ...agents.split(" "))).stdout).toContain(ending)
      expect((await run("show")).stdout).toContain(ending)
      expect((await run("runs", "--limit", "1")).stdout).toContain(`  ${cost}  `)
    }
    expect((await run("show", "--task", "uncounted")).stdout).toContain("$0.10 (estimated)\n")
  })

  it("has the estimate of a call that was killed, once the run has no driver", async (test) => {
    const { json, read, run, start } = workspace(test, { "s.ts": spender })
    const driver = start("run", "s.ts", "exact", "slow")
    await until(() => read("log"))
    await driver.kill("SIGKILL")
    await until(async () => !(await json("runs"))[0].driven)
    for (const command of ["runs", "show"]) expect((await run(command)).stdout).toContain("$0.40 ($0.10 estimated)")
    expect((await run("show", "--task", "slow")).stdout).toMatch(/1 model call, .*\$0\.10 \(estimated\)/)
  })

  // util-linux's `script` gives the command a terminal.
  it.runIf(process.platform === "linux")(
    "is marked in the live line, which leaves out calls in flight",
    async (test) => {
      const { shell } = workspace(test, { "s.ts": spender }, { TERM: "xterm" })
      const { seen } = shell('exec script -qec "$SWARM run s.ts exact uncounted unpriced slow" /dev/null')
      await until(() => seen.stdout.includes("running: slow"))
      expect(seen.stdout).toContain("$0.40 ($0.10 estimated) + unpriced · 1 running: slow")
    }
  )
})
