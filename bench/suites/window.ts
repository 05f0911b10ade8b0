import assert from "node:assert/strict"
import { createSwarm } from "@effect-swarm/core/promise"
import { cpuMillis, type Figures, sized } from "../harness.ts"
import { type Script, scripted } from "../scripted.ts"
import { freshStore, inFolder } from "../stores.ts"

const contextWindow = 8000

/** About 100 tokens, so that the window is full well before the first step that is measured. */
const page = "The north gallery is dry, and its floor slopes gently down to the second shaft. ".repeat(5)

/** The process's CPU time at each model call of an agent that takes this many steps. */
const cpuAtSteps = async (folder: string, steps: number) => {
  const stamps: Array<number> = []
  let reads = 0
  const script: Script = ({ messages }) => {
    if (stamps.push(cpuMillis()) <= steps) return { toolCalls: [{ name: "read" }] }
    assert(JSON.stringify(messages).split(page).length * (page.length / 5) < contextWindow, "The window was not kept.")
    return "Done."
  }
  const swarm = createSwarm({
    name: "bench",
    store: (await freshStore("sqlite", folder)).layer,
    model: scripted(script, { contextWindow }),
    agents: {
      a: {
        maxSteps: 2 * steps,
        tools: { read: { description: "Reads on.", execute: async () => `${++reads}. ${page}` } }
      }
    }
  })
  const { run } = await (await swarm.run({ scope: "bench", tasks: [{ id: "t", agent: "a", prompt: "Go." }] })).result
  await swarm.close()
  assert.deepEqual([run.status, run.usage.modelCalls, reads], ["completed", steps + 1, steps])
  return stamps
}

/** The mean CPU of the 200 steps around this one, in a run that ends with them. */
const cpuAround = async (folder: string, step: number) => {
  const reach = sized(100)
  const stamps = await cpuAtSteps(folder, step + reach)
  return ((stamps[step + reach] ?? NaN) - (stamps[step - reach] ?? NaN)) / (2 * reach)
}

/** The CPU of an agent's step 2,400 over that of its 300th. On SQLite. */
export default (): Promise<Figures> =>
  inFolder(async (folder) => {
    // The JIT takes thousands of steps to settle, and would hide growth. So one run warms up, and the short one is last.
    await cpuAround(folder, sized(2400))
    const [late, early] = [await cpuAround(folder, sized(2400)), await cpuAround(folder, sized(300))]
    return { lateMillis: late, ratio: late / early }
  })
