import * as NodeRuntime from "@effect/platform-node/NodeRuntime"
import * as Config from "effect/Config"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { DatabaseLive } from "./database.ts"
import { WebLive } from "./web.ts"
import { WorkerLive } from "./worker.ts"

const roles = { web: WebLive, worker: WorkerLive, both: Layer.merge(WebLive, WorkerLive) }

const role = Config.withDefault(Config.literal("web", "worker", "both")("ROLE"), "both")

Layer.unwrapEffect(Effect.map(role, (name) => roles[name])).pipe(
  Layer.provide(DatabaseLive),
  Layer.launch,
  NodeRuntime.runMain
)
