import { describe, expect, it } from "@effect/vitest"
import { once } from "node:events"
import { createServer } from "node:http"
import { desk, jsonLines, sums, until, workspace } from "./support.ts"

describe("run and resume", () => {
  it("a completed run prints its last output, and can be listed, shown and read", async (test) => {
    const { run } = workspace(test, { "sums/index.ts": sums })
    const first = await run("run", "sums", "--run-id", "1")
    expect(first).toMatchObject({ code: 0, stderr: "Started run 1.\ncompleted a\ncompleted b\ncompleted total\n" })
    expect(first.stdout).toContain("total:\n  42\n\nRun 1: completed. Tasks: 3 completed.\n")

    const [listed, shown, events, again] = await Promise.all([
      run("--json", "runs"),
      run("show", "--json", "1").then(({ stdout }) => JSON.parse(stdout)),
      run("events", "--after", "1", "--json"),
      run("run", "sums", "--run-id=1")
    ])
    expect(JSON.parse(listed.stdout)).toMatchObject([{ runId: "1", scope: "default", status: "completed" }])
    expect(shown.tasks.map(({ result }) => result.output)).toEqual([21, 21, 42])
    expect(jsonLines(events.stdout).map(({ sequence }) => sequence)).toEqual([2, 3, 4, 5, 6, 7, 8, 9, 10, 11])
    expect(again).toMatchObject({ code: 1, stderr: expect.stringMatching(/already exists[^]* resume sums 1\n/) })
  })

  it("a partial run exits with 2, and --json keeps a module's logging off stdout", async (test) => {
    const { code, stderr, stdout } = await workspace(test, { "s.ts": sums }).run("run", "s.ts", "fail", "--json")
    expect(code).toBe(2)
    expect(JSON.parse(stdout).tasks.map(({ status }) => status)).toEqual(["completed", "failed", "blocked"])
    expect(stderr).toContain("noise")
    expect(stderr).toContain("failed b: no luck")
  })

  it("a cancel from another process ends the run with 4, and ends its follower", async (test) => {
    const { read, run, start } = workspace(test, { "s.ts": sums })
    const driver = start("run", "s.ts", "wait", "--run-id", "r")
    await until(() => read("log").includes("b"))
    const follower = start("events", "r", "--follow")
    await until(() => follower.seen.stdout.includes("task.completed"))
    expect(await run("cancel", "r")).toMatchObject({ code: 0, stdout: "Cancelled run r.\n" })
    expect((await driver.done).code).toBe(4)
    expect((await follower.done).stdout).toMatch(/run\.settled +status="cancelled"\n$/)
  })

  for (const [signal, code] of [
    ["SIGINT", 130],
    ["SIGTERM", 143]
  ]) {
    it(`${signal} drains, even if it comes twice, and the printed command resumes`, async (test) => {
      const { paste, read, start, write } = workspace(test, { "my $job.ts": sums })
      const flags = ["--run-id=-it's `x`", "--scope", "a\u001b[1m\nb", "--store", "my store/*.db"]
      const driver = start("run", "my $job.ts", "wait", ...flags)
      await until(() => read("log").includes("b"))
      driver.kill(signal)
      driver.kill(signal)
      await until(() => driver.seen.stderr.includes("To carry on"))
      write("go", "")
      const stopped = await driver.done
      expect(stopped.code).toBe(code)
      expect(stopped.stderr).not.toContain("\u001b")
      expect(await paste(stopped.stderr, / resume /)).toMatchObject({ code: 0, stdout: expect.stringContaining("42") })
      expect(read("log")).toBe("a\nb\n")
    })
  }

  it("after kill -9, resume waits out the lease, and says how to reconcile", async (test) => {
    const { paste, read, run, start } = workspace(test, { "s.ts": sums })
    const driver = start("run", "s.ts", "wait")
    await until(() => read("log").includes("b"))
    await driver.kill("SIGKILL")
    const held = await run("resume", "s.ts")
    expect(held).toMatchObject({ code: 3, stdout: expect.stringContaining("Task b was cut off.") })
    const answered = await paste(held.stdout, /--output/, (line) => line.replace("JSON", "100"))
    expect(answered).toMatchObject({ code: 0, stdout: expect.stringContaining("total:\n  121\n") })
    expect(read("log")).toBe("a\nb\n")
  })

  it("control characters in ids, outputs and errors are printed as escapes", async (test) => {
    const odd = "x\u001b]0;title\u0007\u009b2J\r\u202e"
    const { run } = workspace(test, {
      "odd.js": `import { Swarm } from "effect-swarm/core"
        const odd = ${JSON.stringify(odd)}
        const reducers = { say: { execute: () => odd }, fail: { execute() { throw new Error(odd) } } }
        const tasks = [{ id: odd, reducer: "say" }, { id: "f", reducer: "fail" }]
        export default { definition: Swarm.define({ name: "odd", reducers }), tasks }`
    })
    const first = await run("run", "odd.js", "--run-id", odd)
    const rest = await Promise.all([run("show", "--json"), run("show"), run("runs"), run("events", "--bodies")])
    for (const { stderr, stdout } of [first, ...rest]) {
      expect(stdout).toContain("x\\u001b]0;title\\u0007\\u009b2J")
      expect((stdout + stderr).replaceAll("\n", "")).not.toMatch(/[\p{Cc}\u202e]/u)
    }
    expect(JSON.parse(rest[0].stdout).tasks[0].result.output).toBe(odd)
  })

  it("a closed pipe ends the command quietly", async (test) => {
    const { run, start } = workspace(test, { "s.ts": sums })
    await run("run", "s.ts")
    const reader = start("events")
    reader.child.stdout.destroy()
    expect(await reader.done).toMatchObject({ code: 141, stderr: "" })
  })

  it("a provider's address in the environment is used only with --model", async (test) => {
    let requests = 0
    const server = createServer((_, response) => {
      requests++
      const choices = [{ message: { role: "assistant", content: "from the server" }, finish_reason: "stop" }]
      response.setHeader("content-type", "application/json").end(JSON.stringify({ choices }))
    })
    await once(server.listen(0, "127.0.0.1"), "listening")
    test.onTestFinished(() => void server.close())
    const env = { OPENAI_COMPATIBLE_BASE_URL: `http://127.0.0.1:${server.address().port}/v1` }
    const { run } = workspace(test, { "d.ts": desk }, env)
    expect((await run("run", "d.ts", "pay")).code).toBe(3)
    expect(requests).toBe(0)
    expect((await run("run", "d.ts", "pay", "--model", "openai-compatible:m")).stdout).toContain("from the server")
  })
})

describe("modules", () => {
  it("a module's layer and context reach its tasks, through files that it imports", async (test) => {
    const { run } = workspace(test, {
      "package.json": '{ "type": "commonjs" }',
      "job/rate.ts": 'import { Context } from "effect"\nexport const Rate = Context.GenericTag<number>("Rate")',
      "job/swarm.ts": `import { Swarm } from "@effect-swarm/core"
        import * as Effect from "effect/Effect"
        import * as Layer from "effect/Layer"
        import { Rate } from "./rate"
        const times = { execute: (_, { context }) => Effect.map(Rate, (rate) => rate * context.amount) }
        export const Rates = Swarm.define({ name: "rates", reducers: { times } })
        export const tasks = [{ id: "t", reducer: "times" }]
        export const layer = Layer.succeed(Rate, await Promise.resolve(6))
        export const context = { amount: 7 }
        export const report = ({ tasks }) => "It is " + tasks[0].result.output`
    })
    expect(await run("run", "job")).toMatchObject({ code: 0, stdout: expect.stringMatching(/^It is 42\n/) })
  })

  const define =
    'import { Swarm } from "@effect-swarm/core"\nexport default Swarm.define({ name: "x", agents: { a: {} } })'
  for (const [what, source, message] of [
    ["no definition", "export const tasks = []", "exports no definition, only: tasks"],
    ["no tasks", define, "exports no array of first tasks"],
    ["agents and no model", `${define}\nexport const tasks = []`, "has agents but no model. Pass --model"],
    ["a syntax error", "export const = 1", "m.ts:1:"]
  ]) {
    it(`a module with ${what} is refused`, async (test) => {
      const result = await workspace(test, { "m.ts": source }).run("run", "m.ts")
      expect(result).toMatchObject({ code: 1, stdout: "", stderr: expect.stringContaining(message) })
    })
  }
})
