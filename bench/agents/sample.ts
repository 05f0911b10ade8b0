import assert from "node:assert/strict"
import { fork } from "node:child_process"
import { once } from "node:events"
import { cpuMillis, type Figures, inLanes, peakMegabytes, timed } from "../harness.ts"
import type { StoreName } from "../stores.ts"
import { answer, pieces, promptFor } from "./script.ts"
import type { Counts } from "./server.ts"
import { type Arguments, recordOf } from "./tool.ts"
import { agentLoads, type AgentWorkload } from "./workloads.ts"

/** What every engine builds its agent from. */
export interface Setup {
  readonly baseURL: string
  readonly execute: (args: Arguments) => Promise<string>
  /** With it, replies are streamed, and it gets each piece of their text. */
  readonly onText: ((text: string) => void) | undefined
  /** More than any run takes. */
  readonly maxSteps: number
}

export interface Agent {
  /** Runs one conversation to its end, and gives the answer. */
  readonly ask: (prompt: string) => Promise<unknown>
  readonly close: () => Promise<unknown>
}

export type OpenAgent = (setup: Setup, store: StoreName, address: string) => Promise<Agent>

const warmUpSteps = 10

const startServer = async (): Promise<string> => {
  const child = fork(new URL("serve.js", import.meta.url), { execArgv: [] })
  child.on("exit", () => assert.fail("The model server ended."))
  const [origin] = await once(child, "message")
  return origin
}

/** One sample: steps a second, this process's CPU milliseconds a step, and its peak RSS. */
export const sample = async (
  module: string,
  workload: AgentWorkload,
  store: StoreName,
  address: string
): Promise<Figures> => {
  const { atOnce, runs, steps, stream } = agentLoads[workload]()
  const [origin, { open }]: [string, { open: OpenAgent }] = await Promise.all([startServer(), import(module)])
  const seen = { toolCalls: 0, pieces: 0 }
  const execute = async (args: Arguments) => {
    seen.toolCalls++
    return recordOf(args)
  }
  const onText = stream ? () => void seen.pieces++ : undefined
  const agent = await open({ baseURL: `${origin}/v1`, execute, onText, maxSteps: 1000 }, store, address)
  const run = async (length: number) => assert.equal(await agent.ask(promptFor(length)), answer)

  await run(warmUpSteps)
  const cpuBefore = cpuMillis()
  const millis = await timed(() => inLanes(runs, atOnce, () => run(steps)))
  const [cpu, megabytes] = [cpuMillis() - cpuBefore, peakMegabytes()]
  await agent.close()

  const toolCalls = warmUpSteps + runs * steps
  const modelCalls = toolCalls + 1 + runs
  const [whole, streamed] = stream ? [0, modelCalls] : [modelCalls, 0]
  assert.deepEqual(seen, { toolCalls, pieces: streamed * pieces.length })
  const { probes, ...counts }: Counts = JSON.parse(await (await fetch(`${origin}/counts`)).text())
  assert.deepEqual(counts, { whole, streamed, refused: 0 })
  assert(probes <= 2, `The window was measured ${probes} times.`)
  return {
    [workload]: ((runs * steps) / millis) * 1000,
    [`${workload}CpuMillis`]: cpu / (runs * steps),
    [`${workload}Megabytes`]: megabytes
  }
}
