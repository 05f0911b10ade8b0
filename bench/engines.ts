import type { StoreName } from "./stores.ts"

export const us = "effect-swarm"

/** The AI SDK's loop by itself, which is what durability is paid against. */
export const noStore = "No store"

export type EngineName = typeof us | typeof noStore | "LangGraph" | "DBOS" | "BullMQ"

interface Engine {
  readonly name: EngineName
  /** The stores beside which it runs. Without them, all. */
  readonly stores?: ReadonlyArray<StoreName>
  /** The module that exports its `OpenAgent` as `open`. */
  readonly agents?: string
  /** The module that exports its `OpenEngine` as `open`. */
  readonly graphs?: string
}

export const ourEngine: Engine = { name: us, agents: "agents/swarm", graphs: "swarm" }

/** By their names on the command line. */
export const peers: Readonly<Record<string, Engine>> = {
  langgraph: {
    name: "LangGraph",
    stores: ["sqlite", "postgres"],
    agents: "peers/langgraph/agents",
    graphs: "peers/langgraph/graphs"
  },
  dbos: { name: "DBOS", stores: ["postgres"], agents: "peers/dbos/agents", graphs: "peers/dbos/graphs" },
  bullmq: { name: "BullMQ", stores: ["redis"], graphs: "peers/bullmq" },
  "no-store": { name: noStore, agents: "peers/no-store" }
}

/** effect-swarm, and those of the chosen peers that run beside this store. */
export const enginesOn = (store: StoreName, chosen: ReadonlyArray<string>): Array<Engine> => [
  ourEngine,
  ...Object.entries(peers).flatMap(([id, peer]) =>
    chosen.includes(id) && (peer.stores?.includes(store) ?? true) ? [peer] : []
  )
]
