import type { StoreName } from "./stores.ts"

export const us = "effect-swarm"

/** The module of each engine, which exports an `OpenEngine` as `open`. */
export const engines = {
  [us]: "swarm",
  LangGraph: "peers/langgraph",
  DBOS: "peers/dbos",
  BullMQ: "peers/bullmq"
}

export type EngineName = keyof typeof engines

export const peersOn: Record<StoreName, ReadonlyArray<EngineName>> = {
  memory: [],
  sqlite: ["LangGraph"],
  postgres: ["LangGraph", "DBOS"],
  redis: ["BullMQ"]
}
