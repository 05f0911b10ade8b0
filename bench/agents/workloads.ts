import { sized } from "../harness.ts"

export const agentWorkloads = ["agents", "long", "streams"] as const

export type AgentWorkload = (typeof agentWorkloads)[number]

interface Load {
  readonly runs: number
  readonly atOnce: number
  /** In each run, before its answer. */
  readonly steps: number
  readonly stream: boolean
}

export const agentLoads: Record<AgentWorkload, () => Load> = {
  agents: () => ({ runs: sized(200), atOnce: 50, steps: 10, stream: false }),
  long: () => ({ runs: 1, atOnce: 1, steps: sized(200), stream: false }),
  streams: () => ({ ...agentLoads.agents(), stream: true })
}
