// The layers of @effect/cluster, as a driver and a runner each need them.
import * as MessageStorage from "@effect/cluster/MessageStorage"
import type { RunnerAddress } from "@effect/cluster/RunnerAddress"
import * as RunnerHealth from "@effect/cluster/RunnerHealth"
import { RpcClientProtocol } from "@effect/cluster/Runners"
import * as ShardingConfig from "@effect/cluster/ShardingConfig"
import * as SocketRunner from "@effect/cluster/SocketRunner"
import * as NodeSocket from "@effect/platform-node/NodeSocket"
import { Socket } from "@effect/platform/Socket"
import * as RpcClient from "@effect/rpc/RpcClient"
import * as RpcSerialization from "@effect/rpc/RpcSerialization"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Logger from "effect/Logger"
import * as LogLevel from "effect/LogLevel"
import * as Option from "effect/Option"
import * as Schedule from "effect/Schedule"
import type { Located } from "../Options.ts"
import * as Membership from "./Membership.ts"

/** How often a driver reads the list of runners, in milliseconds. */
export const refreshInterval = 250

/** The library's own client omits `noDelay`, and waits up to five seconds to connect again. */
const sockets = Layer.succeed(RpcClientProtocol, ({ host, port }) =>
  RpcClient.makeProtocolSocket({ retrySchedule: Schedule.spaced(200) }).pipe(
    Effect.provideServiceEffect(Socket, NodeSocket.makeNet({ host, port, noDelay: true, openTimeout: 5000 })),
    Effect.provideService(RpcSerialization.RpcSerialization, RpcSerialization.msgPack),
    Effect.orDie
  )
)

/** No message is stored. Given `noop` itself and not a copy, a runner would remember every request's id for ever. */
const messages = Layer.succeed(MessageStorage.MessageStorage, { ...MessageStorage.noop })

const base = (database: Located, config: Partial<ShardingConfig.ShardingConfig["Type"]>) =>
  Layer.mergeAll(Membership.layer(database), messages, sockets).pipe(
    Layer.provideMerge(
      ShardingConfig.layer({
        shardsPerGroup: 1,
        shardLockDisableAdvisory: true,
        shardLockRefreshInterval: "2 seconds",
        shardLockExpiration: "15 seconds",
        entityMessagePollInterval: "1 second",
        sendRetryInterval: "25 millis",
        ...config
      })
    )
  )

export const driver = (database: Located) =>
  Layer.provideMerge(SocketRunner.layerClientOnly, base(database, { refreshAssignmentsInterval: refreshInterval }))

export const runner = (database: Located, address: RunnerAddress, key: string) =>
  SocketRunner.layer.pipe(
    // The library tells runners apart by address and weight alone, so one that restarts on its port needs a new weight.
    Layer.provide(
      base(database, {
        runnerAddress: Option.some(address),
        runnerShardWeight: 1 + Math.random(),
        availableShardGroups: [key],
        assignedShardGroups: [key]
      })
    ),
    Layer.provide([RunnerHealth.layerNoop, RpcSerialization.layerMsgPack])
  )

/** For whatever calls the library, whose spans and lesser logs would show a runner's key. */
export const withoutTelemetry = <A, E, R>(effect: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  effect.pipe(Effect.withTracerEnabled(false), Logger.withMinimumLogLevel(LogLevel.Error))
