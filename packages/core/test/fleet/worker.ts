// Usage: worker.ts STORE FOLDER NAME
import { Worker } from "@effect-swarm/core"
import * as NodeRuntime from "@effect/platform-node/NodeRuntime"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { announce, dieWithParent } from "../../../../chaos/Child.ts"
import { storeAt } from "../../../../chaos/stores.ts"
import { define } from "./desk.ts"

const [address, folder, name] = process.argv.slice(2)

const worker = Layer.provide(Worker.layer(define(folder, name), { capacity: 2 }), storeAt(address))

dieWithParent()
NodeRuntime.runMain(Effect.provide(Effect.zipRight(announce, Effect.never), worker))
