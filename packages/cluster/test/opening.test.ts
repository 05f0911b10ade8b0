import * as ShardingConfig from "@effect/cluster/ShardingConfig"
import { describe, expect, it } from "@effect/vitest"
import { Effect, Layer } from "effect"
import * as Proxy from "../../../chaos/Proxy.ts"
import { canStartPostgres, startPostgres } from "../../../test-support/postgres.ts"
import { freePort } from "../../../test-support/servers.ts"
import * as Membership from "../src/wire/Membership.ts"

describe.runIf(canStartPostgres("the cluster's tests of opening"))("a cluster's tables", () => {
  it.scopedLive("fail to open with a transient error if the server goes once the store's are there", () =>
    Effect.gen(function* () {
      const { url } = yield* Effect.acquireRelease(
        Effect.promise(() => startPostgres()),
        ({ stop }) => Effect.promise(stop)
      )
      const gone = `postgres://127.0.0.1:${yield* Effect.promise(freePort)}`
      // The proxy looks once as it starts, and then for each connection. The first is the store's.
      const targets = [url, url]
      const proxy = yield* Proxy.make(() => targets.shift() ?? gone)
      const layer = Layer.provide(Membership.layer({ url: proxy.url, schema: "brief" }), ShardingConfig.layerDefaults)
      expect(yield* Effect.flip(Layer.build(layer))).toMatchObject({
        _tag: "StoreError",
        message: expect.stringContaining("The cluster could not open its tables"),
        transient: true
      })
    })
  )
})
