// Usage: npm run limits -- [--store sqlite|postgres|redis] [WORD]
// Tries each limit just below, where nothing may be lost, and far above, where the refusal must be quick and name the
// size and the limit. Each try is a process of its own, with a cap on memory and time.
import * as NodeRuntime from "@effect/platform-node/NodeRuntime"
import * as Effect from "effect/Effect"
import { execFile } from "node:child_process"
import { parseArgs } from "node:util"
import * as Backend from "../chaos/Backend.ts"
import { type Case, cases, sides } from "./limits/cases.ts"
import type { Trial } from "./limits/trial.ts"
import { root } from "./workspace.js"

type Side = (typeof sides)[number]

/** In MiB and seconds. The heap's cap stops a process, and the one on all its memory is checked at its end. */
const caps = {
  below: { heap: 2048, memory: 3072, seconds: 300 },
  above: { heap: 1024, memory: 1536, seconds: 60 }
}

const faultOf = ({ refusal: wanted }: Case, side: Side, { memory, refusal }: Trial) => {
  if (memory > caps[side].memory) return `It needed more than ${caps[side].memory} MiB.`
  if (side === "below") return refusal
  if (refusal === undefined) return "It was accepted."
  return wanted.test(refusal) && refusal.length < 1000 ? undefined : `The refusal is unclear: ${refusal}`
}

const attempt = (chosen: Case, side: Side, address: string) =>
  Effect.async<{ readonly trial?: Trial; readonly fault: string | undefined }>((resume, signal) => {
    const { heap, seconds } = caps[side]
    const args = [
      `--max-old-space-size=${heap}`,
      "--import",
      "tsx",
      "scripts/limits/trial.ts",
      chosen.name,
      side,
      address
    ]
    const options = { cwd: root, signal, timeout: seconds * 1000, killSignal: "SIGKILL" } as const
    execFile(process.execPath, args, options, (error, stdout, stderr) => {
      if (error) {
        const cause = /FATAL ERROR.*/.exec(stderr)?.[0] ?? (stderr || error.message)
        return resume(Effect.succeed({ fault: error.killed ? `It took more than ${seconds} s.` : cause }))
      }
      const trial: Trial = JSON.parse(stdout.trim().split("\n").at(-1) ?? "")
      resume(Effect.succeed({ trial, fault: faultOf(chosen, side, trial) }))
    })
  })

const main = Effect.gen(function* () {
  const { positionals, values } = parseArgs({ allowPositionals: true, options: { store: { type: "string" } } })
  const store = Backend.stores.find((name) => name === (values.store ?? "sqlite"))
  if (!store) return yield* Effect.fail(`--store takes one of ${Backend.stores.join(", ")}.`)
  const chosen = cases.filter(({ name }) => name.includes(positionals.join(" ")))
  if (chosen.length === 0) return yield* Effect.fail(`No limit has "${positionals.join(" ")}" in its name.`)

  const { address } = yield* Backend.start(store)
  for (const one of chosen) {
    for (const side of sides) {
      const { fault, trial } = yield* attempt(one, side, address)
      const cost = trial ? `${trial.seconds.toFixed(1).padStart(6)} s ${trial.memory.toFixed(0).padStart(5)} MiB` : ""
      console.log(`${fault === undefined ? "ok  " : "FAIL"} ${one.name.padEnd(36)} ${side} ${cost}`)
      if (fault === undefined) continue
      console.log(`     ${fault.slice(0, 1000)}`)
      process.exitCode = 1
    }
  }
})

NodeRuntime.runMain(Effect.scoped(main))
