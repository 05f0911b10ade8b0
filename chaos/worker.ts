// Usage: worker.ts STORE LEDGER ROLE
import { type SwarmStore, Worker } from "@effect-swarm/core"
import * as NodeRuntime from "@effect/platform-node/NodeRuntime"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { announce, dieWithParent } from "./Child.ts"
import { obey } from "./Instructions.ts"
import * as Ledger from "./Ledger.ts"
import { patiently, storeAt } from "./stores.ts"
import * as Witness from "./Witness.ts"
import * as Workload from "./Workload.ts"

/** A `worker` runs its own attempts, and a `driver` is a worker that places them on `runner`s. */
export type Role = "worker" | "driver" | "runner"

const [url = "", path = "", role] = process.argv.slice(2)
const ledger = Ledger.open(path)
const definition = Workload.define(ledger)
const afterCommit = obey()
dieWithParent()

const load = async (): Promise<Layer.Layer<never, unknown, SwarmStore.SwarmStore>> => {
  const worker = Worker.layer(definition, { capacity: 2 })
  if (role === "worker") return worker
  const { Cluster } = await import("@effect-swarm/cluster")
  // The runners have fewer slots than the drivers can fill, so the drivers compete for them.
  if (role === "runner") return patiently(Cluster.runner(definition, { url, capacity: 4 }))
  return Layer.provide(worker, patiently(Cluster.layer({ url, runnerTimeout: Workload.timing.leaseTtl })))
}

const member = (await load()).pipe(Layer.provide(Witness.layer(ledger, afterCommit)), Layer.provide(storeAt(url)))

NodeRuntime.runMain(Effect.provide(Effect.zipRight(announce, Effect.never), member))
