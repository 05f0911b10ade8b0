import { RedisStore } from "@effect-swarm/store-redis"
import { afterAll, beforeAll, describe } from "@effect/vitest"
import { hasRedis, sharedRedis } from "../../../test-support/redis.ts"
import { behaviour } from "./behaviour/index.ts"

describe.runIf(hasRedis("the engine's tests on Redis"))("on Redis", () => {
  let server
  let prefixes = 0
  beforeAll(async () => {
    server = await sharedRedis()
  })
  afterAll(() => server.stop())

  behaviour(() => RedisStore.layer({ url: server.url, prefix: `${server.prefix}-${prefixes++}` }))
})
