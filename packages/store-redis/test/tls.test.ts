import { afterAll, beforeAll, describe, expect, it } from "@effect/vitest"
import { Effect, Schedule } from "effect"
import { Redis } from "ioredis"
import { execFile } from "node:child_process"
import { fileURLToPath } from "node:url"
import { promisify } from "node:util"
import { createClient } from "redis"
import { bundle } from "../../../test-support/bundle.ts"
import { canMakeCertificates, makeCertificates } from "../../../test-support/certificates.ts"
import { canStartRedis, startClusterNode, startRedis } from "../../../test-support/redis.ts"
import { freePort } from "../../../test-support/servers.ts"
import { startTlsProxy } from "../../../test-support/tlsProxy.ts"
import { RedisStore } from "../src/index.ts"
import { build, eventually, ownServer } from "./fixtures.ts"

const final = (pattern) => ({ transient: false, message: expect.stringMatching(pattern) })

describe.runIf(canStartRedis("the Redis store's TLS tests") && canMakeCertificates())("TLS", () => {
  let certificates
  let redis
  beforeAll(async () => {
    certificates = makeCertificates()
    redis = await startRedis()
  })
  afterAll(async () => {
    await redis?.stop()
    certificates?.remove()
  })

  const pair = (name) => ({ cert: certificates.texts[`${name}.crt`], key: certificates.texts[`${name}.key`] })
  const proxyOf = (options, route = () => redis.port) => ownServer(options, () => startTlsProxy(options, route))
  const at = ({ port }, host = "localhost") => `rediss://${host}:${port}`
  const visit = (...urls) =>
    Effect.promise(async () => {
      const script = fileURLToPath(bundle(new URL("visitor.ts", import.meta.url)))
      const env = { ...process.env, NODE_EXTRA_CA_CERTS: certificates.path("ca.crt") }
      return JSON.parse((await promisify(execFile)(process.execPath, [script, ...urls], { env })).stdout)
    })

  /** A cluster of one node, which gives its address and the port of a proxy with this certificate. */
  const clusterBehind = (certificate) =>
    Effect.gen(function* () {
      const route = (name) => (name === "localhost" ? node.port : undefined)
      const [seed, proxy] = [yield* proxyOf(pair("localhost"), route), yield* proxyOf(pair(certificate), route)]
      const announced = { "cluster-announce-port": String(proxy.port) }
      const node = yield* ownServer({ settings: announced }, startClusterNode)
      return seed
    })

  it.scopedLive("every connection sends the host's name, none sends an address, and a refusal is final", () =>
    Effect.gen(function* () {
      const byName = yield* proxyOf(pair("localhost"), (name) => (name === "localhost" ? redis.port : undefined))
      const byAddress = yield* proxyOf(pair("address"))
      const cases = [
        [at(byName), "heard"],
        [at(byAddress, "127.0.0.1"), "heard"],
        [at(yield* proxyOf(pair("self"))), final(/self.signed.*NODE_EXTRA_CA_CERTS/)],
        [at(yield* proxyOf(pair("expired"))), final(/expired.*Renew/)],
        [at(yield* proxyOf(pair("address"))), final(/localhost.*Connect by a name/)],
        [at(yield* proxyOf(pair("localhost")), "127.0.0.1"), final(/127\.0\.0\.1.*Connect by a name/)],
        [at(yield* proxyOf({ ...pair("localhost"), requestCert: true })), final(/certificate required.*tls\.cert/)]
      ]
      expect(yield* visit(...cases.map(([url]) => url))).toEqual(cases.map(([, outcome]) => outcome))
      expect(byName.names).toEqual(["localhost", "localhost", "localhost"])
      expect(byAddress.names).toEqual([undefined, undefined, undefined])
    })
  )

  it.scopedLive("a cluster's node gets the URL's name, and its certificate may have that or its address", () =>
    Effect.gen(function* () {
      const seeds = yield* Effect.forEach(["localhost", "address", "expired"], (name) => clusterBehind(name), {
        concurrency: 3
      })
      expect(yield* visit(...seeds.map((seed) => at(seed)))).toEqual(["heard", "heard", final(/expired/)])
    })
  )

  it.scopedLive("a server's own TLS port tells the wrong scheme and a missing client certificate from an outage", () =>
    Effect.gen(function* () {
      const port = yield* Effect.promise(freePort)
      const files = { cert: "localhost.crt", key: "localhost.key", "ca-cert": "ca.crt" }
      const settings = Object.entries(files).map(([name, file]) => [`tls-${name}-file`, certificates.path(file)])
      const server = yield* ownServer({ settings: { "tls-port": String(port), ...Object.fromEntries(settings) } })
      const failure = (options) => Effect.flip(build(RedisStore.layer(options)))
      expect(yield* failure({ url: `redis://localhost:${port}` })).toMatchObject(final(/only TLS.*rediss:/))
      expect(yield* failure({ url: at(server), timeout: 1000 })).toMatchObject(final(/not speak TLS.*redis:/))
      expect(yield* visit(at({ port }))).toEqual([final(/certificate required.*tls\.cert/)])
    })
  )

  const clients = {
    ioredis: async (port, tls) => {
      const client = new Redis({ host: "localhost", port, tls, retryStrategy: () => 10 }).on("error", () => {})
      return { client, stop: async () => client.disconnect() }
    },
    "node-redis": async (port, tls) => {
      const socket = { host: "localhost", port, tls: true, ...tls, reconnectStrategy: 10 }
      const client = await createClient({ socket })
        .on("error", () => {})
        .connect()
      return { client, stop: async () => client.destroy() }
    }
  }

  it.scopedLive.each(Object.keys(clients))("on %s, a certificate that goes bad is final until it is mended", (name) =>
    Effect.gen(function* () {
      const ca = certificates.texts["ca.crt"]
      const proxy = yield* proxyOf({ ...pair("localhost"), ca, requestCert: true })
      const { client } = yield* ownServer({}, () => clients[name](proxy.port, { ca, ...pair("client") }))
      const list = (yield* build(RedisStore.layerClient({ client, prefix: name }))).store.list({ limit: 1 })
      proxy.serve({ ...pair("expired"), ca })
      const refused = Effect.retry(list, { while: (error) => error.transient, schedule: Schedule.spaced(10) })
      expect(yield* eventually(Effect.flip(refused))).toMatchObject(final(/expired/))
      proxy.serve({ ...pair("localhost"), ca })
      expect(yield* eventually(list)).toEqual([])
    })
  )
})
