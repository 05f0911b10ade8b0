// Usage: trial.ts CASE below|above STORE
// Tries one side of one limit, and prints what happened as JSON.
import { storeAt } from "../../chaos/stores.ts"
import { cases } from "./cases.ts"

export interface Trial {
  readonly refusal?: string | undefined
  readonly seconds: number
  /** The process's peak, in MiB. */
  readonly memory: number
}

const [name, side, address = ""] = process.argv.slice(2)
const chosen = cases.find((one) => one.name === name)
if (!chosen || (side !== "below" && side !== "above")) throw new Error(`There is no trial ${name}, ${side}.`)

const started = performance.now()
const refusal = await chosen[side](storeAt(address)).then(
  () => undefined,
  (error: Error) => error.message
)
const trial: Trial = {
  refusal,
  seconds: (performance.now() - started) / 1000,
  memory: process.resourceUsage().maxRSS / 1024
}
console.log(JSON.stringify(trial))
