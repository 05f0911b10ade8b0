// Usage: worker.ts STORE LEDGER
import { Worker } from "@effect-swarm/core"
import * as NodeRuntime from "@effect/platform-node/NodeRuntime"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { announce, dieWithParent } from "./Child.ts"
import * as Ledger from "./Ledger.ts"
import { storeAt } from "./stores.ts"
import * as Witness from "./Witness.ts"
import * as Workload from "./Workload.ts"

export type Instruction = { readonly blockFor: number } | { readonly dieAfterCommit: true }

const [address = "", path = ""] = process.argv.slice(2)
const ledger = Ledger.open(path)
let doomed = false

process.on("message", (instruction: Instruction) => {
  if ("blockFor" in instruction) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, instruction.blockFor)
  else doomed = true
})
dieWithParent()

const worker = Worker.layer(Workload.define(ledger), { capacity: 2 }).pipe(
  Layer.provide(Witness.layer(ledger, () => doomed && process.kill(process.pid, "SIGKILL"))),
  Layer.provide(storeAt(address))
)

NodeRuntime.runMain(Effect.provide(Effect.zipRight(announce, Effect.never), worker))
