// A runner or a worker in a process of its own. Usage: member.ts JSON
import { Cluster } from "@effect-swarm/cluster"
import { Model, Worker } from "@effect-swarm/core"
import { PgStore } from "@effect-swarm/store-pg"
import * as NodeRuntime from "@effect/platform-node/NodeRuntime"
import { Effect, Layer } from "effect"
import { announce, dieWithParent } from "../../../chaos/Child.ts"
import { Cave, colonist, define } from "./lab.ts"

const { database, definition, folder, name, runner, worker } = JSON.parse(process.argv[2])
const Lab = define(folder, name, definition)

const member = worker
  ? Layer.provide(Worker.layer(Lab), Cluster.layer({ ...database, ...worker }))
  : Cluster.runner([Lab, Cave.definition], { ...database, ...runner })

dieWithParent()
NodeRuntime.runMain(
  Effect.provide(
    Effect.zipRight(announce, Effect.never),
    Layer.provide(member, [PgStore.layer(database), Model.layer(colonist)])
  )
)
