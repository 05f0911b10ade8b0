import { Cluster } from "@effect-swarm/cluster"
import { MemoryStore, Swarm } from "@effect-swarm/core"
import * as Runner from "@effect/cluster/Runner"
import { Runners } from "@effect/cluster/Runners"
import { RunnerStorage } from "@effect/cluster/RunnerStorage"
import { afterAll, beforeAll, describe, expect, it } from "@effect/vitest"
import { Effect, Layer } from "effect"
import { watchSockets } from "../../../chaos/Instructions.ts"
import { canStartPostgres, startPostgres } from "../../../test-support/postgres.ts"
import { freePort } from "../../../test-support/servers.ts"
import { RunnerRpc } from "../src/wire/RunnerRpc.ts"
import * as Network from "../src/wire/Network.ts"
import { Receiver, Sender } from "../src/wire/Transport.ts"
import { clusterAt, until } from "./support.ts"

it.effect("a pipe delivers each message once and in order, though every slice is asked for and sent twice", () =>
  Effect.gen(function* () {
    const [sender, receiver, arrived] = [new Sender(), new Receiver(), []]
    const messages = ["first", "🦇\n".repeat(300_000), "\ud800", { last: true }]
    messages.forEach((message) => sender.send(message))
    while (arrived.length < messages.length) {
      const slices = yield* Effect.replicateEffect(sender.after(receiver.received), 2)
      arrived.push(...slices.flatMap((slice) => receiver.accept(slice)))
    }
    expect(arrived).toEqual(messages)
    expect(receiver.received).toBeGreaterThan(2)
  })
)

const Tiny = Swarm.define({ name: "tiny", reducers: { ping: { execute: () => "pong" } } })
const refusal = (layer) => Effect.flip(Effect.scoped(Layer.build(Layer.provide(layer, MemoryStore.layer))))
const url = "postgres://user:hunter2@127.0.0.1:1/none"

it.live.each([
  [Cluster.layer({}), /option url is missing/],
  [Cluster.layer({ url: "mysql://user:hunter2@127.0.0.1/none" }), /Give a URL like postgres:/],
  [Cluster.layer({ url, runnerTimeout: "soon" }), /runnerTimeout must be from 100 ms to an hour/],
  [Cluster.layer({ url, schema: "a.b" }), /schema must be a name without a dot/],
  [Cluster.runner([], { url }), /at least one definition/],
  [Cluster.runner(Tiny, { url, capacity: 0 }), /capacity must be a whole number above 0/],
  [Cluster.runner(Tiny, { url, groups: "gpu" }), /groups must be a list of names/],
  [Cluster.runner(Tiny, { url, host: "0.0.0.0" }), /host must be one address/],
  [Cluster.runner(Tiny, { url, port: 70_000 }), /port must be a whole number/],
  [Cluster.runner(Tiny, { url, capasity: 2 }), /capasity is unexpected/]
])("bad options are refused by name, without the password: %#", ([layer, message]) =>
  Effect.map(refusal(layer), (error) => {
    expect(error.message).toMatch(message)
    expect(JSON.stringify(error)).not.toContain("hunter2")
  })
)

describe.runIf(canStartPostgres("the cluster's tests"))("a runner's port", () => {
  let postgres
  beforeAll(async () => void (postgres = await startPostgres()))
  afterAll(() => postgres.stop())

  it.scopedLive("may be reset again and again, and no attempt is lost or repeated", () =>
    Effect.gen(function* () {
      const closeLink = watchSockets()
      const cluster = yield* clusterAt(postgres.url)
      yield* cluster.runner("a")
      const driver = yield* cluster.driver()
      const tasks = Array.from({ length: 200 }, (_, index) => ({ id: `${index}`, reducer: "crowd" }))
      const run = yield* driver.start(tasks)
      for (const count of [10, 50, 90, 130]) yield* Effect.map(cluster.saw("crowded", count), closeLink)
      const snapshot = yield* run.result
      expect(snapshot.run.status).toBe("completed")
      expect(cluster.noted("crowded")).toHaveLength(200)
    })
  )

  it.scopedLive("is on loopback, and opens no link for a caller without the key", () =>
    Effect.gen(function* () {
      const cluster = yield* clusterAt(postgres.url)
      yield* cluster.runner("a")
      const open = Effect.gen(function* () {
        const storage = yield* RunnerStorage
        const [[runner]] = yield* Effect.repeat(storage.getRunners, { until: ({ length }) => length > 0 })
        const call = Effect.flatMap(RunnerRpc.client, (clientOf) => clientOf(runner.groups[0]).Open({ timeout: 100 }))
        expect(runner.address.host).toBe("127.0.0.1")
        expect((yield* call).slots).toBe(20)
        return runner
      })
      const runner = yield* Effect.provide(open, Network.driver(cluster.database))

      // Another cluster's list sends its driver to this runner's address, with the wrong key.
      const other = yield* clusterAt(postgres.url)
      const guess = Effect.gen(function* () {
        yield* (yield* RunnerStorage).register(Runner.make({ ...runner, groups: ["guess"] }), true)
        const runners = yield* Runners
        const send = runners.send
        const refusals = []
        Object.assign(runners, {
          send: (options) => Effect.tapError(send(options), (error) => Effect.sync(() => refusals.push(error._tag)))
        })
        const call = (yield* RunnerRpc.client)("guess").Open({ timeout: 100 })
        yield* Effect.raceFirst(
          call,
          until(() => refusals.length > 0)
        )
        expect(refusals[0]).toBe("EntityNotAssignedToRunner")
      })
      yield* Effect.provide(guess, Network.driver(other.database))
    })
  )

  it.scopedLive("is refused if it is taken", () =>
    Effect.gen(function* () {
      const cluster = yield* clusterAt(postgres.url)
      const port = yield* Effect.promise(freePort)
      yield* cluster.runner("a", { port })
      expect((yield* Effect.flip(cluster.runner("b", { port }))).message).toMatch(/cannot listen: .*EADDRINUSE/)
    })
  )
})
