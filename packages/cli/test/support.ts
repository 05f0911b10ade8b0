import { spawn } from "node:child_process"
import { once } from "node:events"
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs"
import { createRequire } from "node:module"
import { tmpdir } from "node:os"
import { dirname, join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { fileURLToPath } from "node:url"

export const repository = fileURLToPath(new URL("../../..", import.meta.url))

// These tests run the build, which `npm test` brings up to date. From source, the loader under test would not be used.
const bin = join(repository, "packages/cli/bin/effect-swarm.js")

const tsx = createRequire(import.meta.url).resolve("tsx")

export const until = async (isTrue: () => unknown) => {
  const deadline = Date.now() + 45_000
  while (!(await isTrue())) {
    if (Date.now() > deadline) throw new Error(`Gave up waiting for: ${isTrue}`)
    await sleep(10)
  }
}

export const jsonLines = (text: string) =>
  text
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line))

/** A scratch folder outside the repository, with no package.json, and the means to run real processes in it. */
export const workspace = ({ onTestFinished }, files: Record<string, string | Uint8Array> = {}, env = {}) => {
  const cwd = realpathSync(mkdtempSync(join(tmpdir(), "swarm-command-")))
  const children = []
  onTestFinished(async () => {
    for (const { child } of children) child.kill("SIGKILL")
    await Promise.all(children.map(({ done }) => done))
    rmSync(cwd, { recursive: true, force: true })
  })

  const write = (path: string, content: string | Uint8Array) => {
    mkdirSync(dirname(join(cwd, path)), { recursive: true })
    writeFileSync(join(cwd, path), content)
  }
  for (const [path, content] of Object.entries(files)) write(path, content)

  const launch = (program: string, args: Array<string>) => {
    const child = spawn(program, args, { cwd, env: { ...process.env, EFFECT_SWARM_STORE: "", ...env } })
    const seen = { stdout: "", stderr: "" }
    child.stdout.setEncoding("utf8").on("data", (text) => (seen.stdout += text))
    child.stderr.setEncoding("utf8").on("data", (text) => (seen.stderr += text))
    const done = once(child, "close").then(([code]) => ({ code, ...seen }))
    children.push({ child, done })
    const kill = (signal: NodeJS.Signals) => (child.kill(signal), done)
    return { child, seen, done, kill }
  }
  const startScript = (script: string, ...args: Array<string>) =>
    launch(process.execPath, ["--import", tsx, script, ...args])
  const start = (...args: Array<string>) => launch(process.execPath, [bin, ...args])
  const run = (...args: Array<string>) => start(...args).done

  return {
    cwd,
    write,
    read: (path: string) => readFileSync(join(cwd, path), { encoding: "utf8", flag: "a+" }),
    startScript,
    start,
    run,
    json: async (...args: Array<string>) => JSON.parse((await run(...args, "--json")).stdout),
    /** Runs the printed command that matches, through a shell, as someone who pastes it would. */
    paste: (output: string, pattern: RegExp, edit = (line: string) => line) => {
      const line = output.split("\n").find((each) => each.startsWith("  ") && pattern.test(each))
      if (!line) throw new Error(`No command matches ${pattern} in:\n${output}`)
      return launch("bash", ["-c", `exec ${edit(line)}`]).done
    }
  }
}

/** Two tasks and their sum. The first argument picks what `b` does, and each start is noted in the file `log`. */
export const sums = `
import { Swarm } from "@effect-swarm/core"
import { appendFileSync, existsSync } from "node:fs"
import { setTimeout as sleep } from "node:timers/promises"

export default Swarm.define({
  name: "sums",
  leaseTtl: "2 seconds",
  drainGrace: "30 seconds",
  reducers: {
    value: {
      execute: async (_, { input, taskId }) => {
        appendFileSync("log", taskId + "\\n")
        console.log("noise")
        if (input === "fail") throw new Error("no luck")
        if (input === "wait") while (!existsSync("go")) await sleep(10)
        return 21
      }
    },
    sum: { execute: (results) => Object.values(results).reduce((sum: number, { output }) => sum + output, 0) }
  }
})

export const tasks = ([input]: Array<string>) => [
  { id: "a", reducer: "value" },
  { id: "b", reducer: "value", input, dependsOn: ["a"] },
  { id: "total", reducer: "sum", dependsOn: ["a", "b"] }
]
`

/** An agent that makes the calls named in the arguments, and then answers with their results. */
export const desk = `
import { Model, Swarm } from "@effect-swarm/core"
import { ScriptedModel } from "@effect-swarm/testing"
import * as Schema from "effect/Schema"
import { appendFileSync } from "node:fs"

const parameters = Schema.Struct({ cents: Schema.Number })
const pay = ({ cents }) => (appendFileSync("log", cents + "\\n"), "paid " + cents)

export const definition = Swarm.define({
  name: "desk",
  leaseTtl: "2 seconds",
  budget: { modelCalls: Number(process.env.CALLS ?? 10) },
  onBudget: "suspend",
  agents: {
    clerk: {
      tools: {
        pay: { description: "Pays", parameters, needsApproval: true, execute: pay },
        ask: { description: "Asks the client", parameters },
        hang: { description: "Pays, and never answers", parameters, execute: (args) => (pay(args), new Promise(() => {})) }
      }
    }
  }
})

export const tasks = (tools) => [{ id: "-the clerk's", agent: "clerk", prompt: tools.join(" ") }]

export const model = ScriptedModel.layer(({ messages }) => {
  const { content, results } = messages.at(-1)
  if (results) return results.map((result) => result.content.at(-1).text).join("; ")
  return { toolCalls: content[0].text.split(" ").map((name, index) => ({ name, arguments: { cents: index + 1 } })) }
})
`
