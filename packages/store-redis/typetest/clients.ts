import * as Config from "effect/Config"
import type { Cluster, Redis } from "ioredis"
import { createClient, createCluster } from "redis"
import { RedisStore } from "../src/index.ts"

declare const ioRedis: Redis
declare const ioRedisCluster: Cluster

export const layers = [
  RedisStore.layerClient({ client: ioRedis }),
  RedisStore.layerClient({ client: ioRedisCluster }),
  RedisStore.layerClient({ client: createClient() }),
  RedisStore.layerClient({ client: createClient({ RESP: 2 }) }),
  RedisStore.layerClient({ client: createCluster({ rootNodes: [] }) }),
  RedisStore.layerConfig({ url: Config.redacted("REDIS_URL") }),
  RedisStore.layerConfig({ url: Config.string("REDIS_URL"), prefix: Config.string("REDIS_PREFIX") }),
  // @ts-expect-error A URL is not a client.
  RedisStore.layerClient({ client: "redis://localhost" })
]
