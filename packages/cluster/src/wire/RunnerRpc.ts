import * as ClusterSchema from "@effect/cluster/ClusterSchema"
import * as Entity from "@effect/cluster/Entity"
import * as Rpc from "@effect/rpc/Rpc"
import type * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { Slice } from "./Transport.ts"

const { Array: List, Number: Count, String: Text, Struct } = Schema

/** The runner has closed the link, or is leaving and opens none. */
export class LinkClosed extends Schema.TaggedError<LinkClosed>()("LinkClosed", {}) {}

const Code = Struct({ definition: Text, version: Text, bindings: List(Struct({ name: Text, version: Text })) })

export const Handshake = Struct({ link: Text, protocol: Count, slots: Count, groups: List(Text), codes: List(Code) })
export type Handshake = typeof Handshake.Type

/** The longest that a `Pull` waits before it answers with nothing, which is the link's heartbeat. */
export const heartbeatOf = (timeout: number): number => timeout / 10

/**
 * The one entity of each runner. Its id is also the name of its shard group, which no other runner has, so it never
 * moves. Every call is safe to deliver again: the runner names each link, so no repeat can revive a closed one.
 * Its name is part of the wire format.
 */
export const RunnerRpc = Entity.make("effect-swarm/Door", [
  Rpc.make("Open", { payload: { timeout: Count }, success: Handshake, error: LinkClosed }),
  Rpc.make("Push", { payload: { link: Text, slice: Slice }, error: LinkClosed }),
  Rpc.make("Pull", { payload: { link: Text, received: Count }, success: Schema.NullOr(Slice), error: LinkClosed }),
  Rpc.make("Close", { payload: { link: Text } })
]).annotate(ClusterSchema.ShardGroup, (id) => id)

export type Client = ReturnType<Effect.Effect.Success<typeof RunnerRpc.client>>
