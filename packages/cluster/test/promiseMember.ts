// A worker and a runner of the Promise API in a process of their own. Usage: promiseMember.ts JSON
import { Cluster } from "@effect-swarm/cluster"
import { startRunner } from "@effect-swarm/cluster/promise"
import { createSwarm } from "@effect-swarm/core/promise"
import { PgStore } from "@effect-swarm/store-pg"
import { once } from "node:events"
import { dieWithParent } from "../../../chaos/Child.ts"

const database = JSON.parse(process.argv[2])
const terminated = once(process, "SIGTERM")

const execute = async () => {
  process.send("working")
  await terminated
  return process.pid
}

const swarm = createSwarm({
  name: "farm",
  reducers: { render: { runOn: "gpu", execute } },
  store: PgStore.layer(database),
  cluster: Cluster.layer(database)
})

dieWithParent()
await startRunner(swarm, { ...database, groups: ["gpu"] })
await swarm.startWorker()
process.once("SIGTERM", swarm.close)
