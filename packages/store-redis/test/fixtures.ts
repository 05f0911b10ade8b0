import { BudgetStore, PermitStore, SwarmStore } from "@effect-swarm/core"
import { Context, Effect, Layer, Schedule } from "effect"
import { randomUUID } from "node:crypto"
import { startRedis } from "../../../test-support/redis.ts"
import { RedisStore } from "../src/index.ts"

export const running = {
  status: "running",
  updatedAt: 1000,
  wakeAt: 1000,
  attention: false,
  approvals: false,
  summary: "{}"
}

export const completed = { ...running, status: "completed", wakeAt: null }

export const signature = '"signature"'

export const newLease = (ttl = 60_000) => ({ token: randomUUID(), ttl })

export const createRun = (store, { events = [{ data: "1" }], head = running, lease = null, ...origin } = {}) => {
  const uid = randomUUID().replaceAll("-", "")
  const run = {
    scope: "scope",
    runId: uid,
    uid,
    definition: "definition",
    signature,
    createdAt: 1000,
    labels: {},
    kind: "run",
    priority: 0,
    queue: null,
    ...origin
  }
  return Effect.as(store.create({ origin: run, head, events, lease }), run)
}

export const commit = ({ token }, after, changes = {}) => ({
  token,
  after,
  events: [{ data: String(after + 1) }],
  head: running,
  consumed: [],
  progress: true,
  release: false,
  ...changes
})

export const ownServer = (options = {}, start = startRedis) =>
  Effect.acquireRelease(
    Effect.promise(() => start(options)),
    (server) => Effect.promise(server.stop)
  )

export const build = (layer) =>
  Effect.map(Layer.build(layer), (context) => ({
    store: Context.get(context, SwarmStore.SwarmStore),
    budgets: Context.get(context, BudgetStore.BudgetStore),
    permits: Context.get(context, PermitStore.PermitStore)
  }))

/** A store on a server of its own, and a way to send that server commands. */
export const setUp = (options = {}) =>
  Effect.gen(function* () {
    const server = yield* ownServer(options)
    const redis = (...args) => Effect.promise(() => server.command(...args))
    return { server, redis, ...(yield* build(RedisStore.layer({ url: server.url, prefix: "p" }))) }
  })

export const tagOf = (effect) => Effect.match(effect, { onSuccess: () => "ok", onFailure: (error) => error._tag })

export const eventually = (effect) => effect.pipe(Effect.retry(Schedule.spaced(25)), Effect.timeout("20 seconds"))

/** In a cluster this prefix falls to the first node. The timeout is too long to be what ends a call. */
export const patient = { prefix: "b", timeout: "5 minutes" }

export const onClient = (make, close) =>
  Effect.acquireRelease(
    Effect.promise(async () => make()),
    (client) => Effect.sync(() => client[close]())
  ).pipe(Effect.map((client) => RedisStore.layerClient({ client, ...patient })))

/** How often the server ran each command for the effect. */
export const commandsOf = (redis, effect) =>
  Effect.gen(function* () {
    yield* redis("CONFIG", "RESETSTAT")
    yield* effect
    const counts = [...(yield* redis("INFO", "commandstats")).matchAll(/cmdstat_(\w+):calls=(\d+)/g)]
    return Object.fromEntries(
      counts.filter(([, name]) => name !== "hello").map(([, name, calls]) => [name, Number(calls)])
    )
  })
