// Usage: runner.ts URL CAPACITY
import { Cluster } from "@effect-swarm/cluster"
import { PgStore } from "@effect-swarm/store-pg"
import { ScriptedModel } from "@effect-swarm/testing"
import * as NodeRuntime from "@effect/platform-node/NodeRuntime"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { announce, dieWithParent } from "../../chaos/Child.ts"
import { Bench } from "./definition.ts"

const [url = "", capacity] = process.argv.slice(2)

const runner = Cluster.runner(Bench, { url, capacity: Number(capacity) }).pipe(
  Layer.provide([PgStore.layer({ url }), ScriptedModel.layer([])])
)

dieWithParent()
NodeRuntime.runMain(Effect.provide(Effect.zipRight(announce, Effect.never), runner))
