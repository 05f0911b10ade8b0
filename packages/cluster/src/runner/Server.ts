import { InvalidInput, type TaskRunner } from "@effect-swarm/core"
import * as RunnerAddress from "@effect/cluster/RunnerAddress"
import * as NodeSocketServer from "@effect/platform-node/NodeSocketServer"
import { SocketServer } from "@effect/platform/SocketServer"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { RunnerSettings } from "../Options.ts"
import { RunnerRpc } from "../wire/RunnerRpc.ts"
import * as Network from "../wire/Network.ts"
import * as Slots from "./Slots.ts"

const listen = ({ host, port }: RunnerSettings) =>
  Effect.mapError(NodeSocketServer.make({ host, port, noDelay: true }), ({ cause }) => {
    const reason = cause instanceof Error ? cause.message : String(cause)
    return new InvalidInput({ message: `The runner cannot listen: ${reason}. Give it another host or port.` })
  })

/** Listens, and joins the cluster. When the scope closes it drains first, as leaving would cut its drivers off. */
export const serve = Effect.fnUntraced(function* (hosts: ReadonlyArray<TaskRunner.Host>, settings: RunnerSettings) {
  const { drain, handlers } = yield* Slots.make(hosts, settings)
  const server = yield* listen(settings)
  const address = RunnerAddress.make(settings.host, "port" in server.address ? server.address.port : settings.port)
  // Every request must name the entity's shard group, which only those who can read the database know.
  const key = crypto.randomUUID()
  yield* RunnerRpc.toLayer(handlers, {
    concurrency: "unbounded",
    mailboxCapacity: "unbounded",
    disableFatalDefects: true
  }).pipe(
    Layer.provide(Network.runner(settings, address, key)),
    Layer.provide(Layer.succeed(SocketServer, server)),
    Layer.build,
    Network.withoutTelemetry
  )
  yield* Effect.addFinalizer(() => drain)
  yield* Effect.logInfo(`A runner with ${settings.capacity} slots listens on ${address.host}:${address.port}.`)
})
