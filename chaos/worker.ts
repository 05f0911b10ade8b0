// Usage: worker.ts STORE LEDGER ROLE SKEW [ORDER]
import { type PermitStore, type SwarmStore, Worker } from "@effect-swarm/core"
import * as NodeRuntime from "@effect/platform-node/NodeRuntime"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { announce, dieWithParent } from "./Child.ts"
import { skew, trueTime } from "./Clocks.ts"
import { obey, watchDatabases } from "./Instructions.ts"
import * as Ledger from "./Ledger.ts"
import { patiently, storeAt } from "./stores.ts"
import * as Witness from "./Witness.ts"
import * as Workload from "./Workload.ts"

/** A `worker` runs its own attempts, and a `driver` is a worker that places them on `runner`s. An `enqueuer` stores one run. */
export type Role = "worker" | "driver" | "runner" | "enqueuer"

const [url = "", path = "", role = "", offset = "0", given = ""] = process.argv.slice(2)
if (offset !== "0") skew(Number(offset))
const ledger = Ledger.open(path)
ledger.append({ kind: "process", pid: process.pid, role, skew: Number(offset) })
const definition = Workload.define(ledger)
const afterCommit = obey(url.includes("://") ? undefined : await watchDatabases())
dieWithParent()

const enqueue = Effect.flatMap(definition, (swarm) => {
  const { runId, scope, tasks }: Workload.Order = JSON.parse(given)
  ledger.append({ kind: "sleep", runId, taskId: "ring", name: "alarm", until: trueTime() + Workload.alarmDelay })
  return swarm.enqueue({ scope, runId, tasks })
}).pipe(Effect.provide(definition.layer))

type Stores = SwarmStore.SwarmStore | PermitStore.PermitStore

const load = async (): Promise<Layer.Layer<never, unknown, Stores>> => {
  if (role === "enqueuer") return Layer.effectDiscard(enqueue)
  const worker = Worker.layer(definition, { capacity: 3, perScope: 2 })
  if (role === "worker") return Layer.merge(worker, Worker.layer(Workload.defineDrills(ledger), { capacity: 4 }))
  const { Cluster } = await import("@effect-swarm/cluster")
  // The runners have fewer slots than the drivers can fill, so the drivers compete for them.
  if (role === "runner") return patiently(Cluster.runner(definition, { url, capacity: 4 }))
  return Layer.provide(worker, patiently(Cluster.layer({ url, runnerTimeout: Workload.timing.leaseTtl })))
}

const member = (await load()).pipe(Layer.provide(Witness.layer(ledger, afterCommit)), Layer.provide(storeAt(url)))

const life = role === "enqueuer" ? Effect.void : Effect.zipRight(announce, Effect.never)

NodeRuntime.runMain(Effect.provide(life, member))
