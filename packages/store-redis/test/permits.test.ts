import { MemoryStore, PermitStore } from "@effect-swarm/core"
import { describe, expect, it } from "@effect/vitest"
import { Effect, Random, TestClock } from "effect"
import { hash } from "node:crypto"
import { canStartRedis, hasValkey, valkeyBinary } from "../../../test-support/redis.ts"
import { connect } from "../src/Connect.ts"
import * as Permits from "../src/Permits.ts"
import { digest } from "../src/Script.ts"
import * as Server from "../src/Server.ts"
import { commandsOf, newLease, ownServer, setUp } from "./fixtures.ts"

const take = (id, needs, { lease = newLease(), scope = "scope" } = {}) => ({
  _tag: "Take",
  run: { scope, runId: id, uid: "0".repeat(32) },
  ticket: { id, needs },
  lease
})

/** The store's own scripts on a real server, which read the test's clock in place of the server's. */
const onTestClock = (url) =>
  Effect.map(connect(url, 60_000), (connection) => {
    const server = Server.make(connection, "p", 60_000)
    const run = (script, call) =>
      Effect.flatMap(TestClock.currentTimeMillis, (now) => {
        const source = script.source.replace(/^local now = .*/m, "local now = input.now")
        return server.run({ ...script, source, sha: hash("sha1", source) }, { ...call, input: { ...call.input, now } })
      })
    return Permits.make({ ...server, run })
  })

/** Names that sort alike as text, which the memory store goes by, and as digests. */
const inOneOrder = (count) => {
  const names = []
  for (let n = 0; names.length < count; n++)
    if (digest(`${names.length}-${n}`).startsWith("ABCDEFG"[names.length])) names.push(`${names.length}-${n}`)
  return names
}

const [scopes, keys] = [inOneOrder(3), inOneOrder(4)]

const below = (bound) => Random.nextIntBetween(0, bound)

const randomOperation = (offers) =>
  Effect.gen(function* () {
    const [kind, id, amount] = [yield* below(100), `t${yield* below(24)}`, yield* below(700)]
    const limits = [
      { key: keys[0], concurrency: 2 },
      { key: keys[1], gap: 1030 / 7, tolerance: 30.5 },
      { key: keys[2], concurrency: 12, gap: 100 / 3, tokens: { amount, limit: 601, span: 3090.3 }, tolerance: 90 },
      { key: keys[3], tokens: { amount: amount / 9, limit: 333, span: 1030 } }
    ]
    const needs = [...(yield* Random.shuffle(limits))].slice(0, 1 + (yield* below(5)) / 2)
    const lease = { token: `token${yield* below(2)}`, ttl: 900 }
    const offer = offers.at(-1 - (yield* below(4)))
    if (kind < 50) return take(offer && kind < 25 ? offer.id : id, needs, { lease, scope: scopes[amount % 3] })
    if (kind < 60) return { _tag: "Renew", id, lease }
    if (kind < 62) return { _tag: "HoldBack", key: needs[0].key, millis: amount * 1.7 }
    if (kind < 75 && offer) return { _tag: "Told", id: offer.id, at: offer.at, ttl: kind % 2 ? 0 : 500 }
    const options = [{}, { isUnused: true }, { tokens: amount / 3 }, { key: needs[0].key }]
    return { _tag: "Release", id, ...options[amount % 4] }
  })

const sorted = (uses) => uses.toSorted((a, b) => (a.key + a.scope).localeCompare(b.key + b.scope))

for (const [name, isAvailable, binary] of [
  ["Redis", canStartRedis("the Redis store's tests of permits"), undefined],
  ["Valkey", hasValkey("the Valkey test of permits"), valkeyBinary]
]) {
  describe.runIf(isAvailable)(`permits on ${name}`, () => {
    it.scoped("go to the millisecond as in the memory store, with fractional slots, and leave no key", () =>
      Effect.gen(function* () {
        const server = yield* ownServer({ binary, settings: { appendonly: "no" } })
        const stores = [
          yield* onTestClock(server.url),
          yield* Effect.provide(PermitStore.PermitStore, MemoryStore.layer)
        ]
        const [offers, seen] = [[], new Set()]
        const exchange = Effect.fnUntraced(function* (operations) {
          const [actual, expected] = yield* Effect.forEach(stores, (store) =>
            Effect.all({ exchanged: store.exchange(operations), uses: Effect.map(store.keys(), sorted) })
          )
          expect({ operations, ...actual }).toEqual({ operations, ...expected })
          offers.push(...actual.exchanged.offers)
          for (const { _tag } of actual.exchanged.standings) seen.add(_tag)
        })
        yield* TestClock.setTime(1_800_000_000_123)
        for (let round = 0; round < 300; round++) {
          yield* TestClock.adjust(yield* below(round % 40 === 0 ? 4000 : 150))
          yield* exchange(yield* Effect.replicateEffect(randomOperation(offers), round % 5))
        }
        expect(seen).toEqual(new Set(["Waiting", "Booked", "Held", "None"]))

        yield* exchange(Array.from({ length: 24 }, (_, n) => ({ _tag: "Release", id: `t${n}` })))
        yield* TestClock.adjust("1 hour")
        yield* exchange([])
        expect(yield* Effect.promise(() => server.command("KEYS", "*"))).toEqual(["{p}:schema"])
      }).pipe(Effect.withRandom(Random.make(name)))
    )
  })
}

describe.runIf(canStartRedis("the Redis store's tests of permits"))("the script of permits", () => {
  const needs = [{ key: "key", concurrency: 1 }]

  it.scopedLive(
    "polls without a write, and passes a permit on with as many commands among 3,000 waiters as among 10",
    () =>
      Effect.gen(function* () {
        const { permits, redis } = yield* setUp()
        const join = (from, length) => permits.exchange(Array.from({ length }, (_, n) => take(`t${from + n}`, needs)))
        const passOn = (n) =>
          commandsOf(redis, permits.exchange([{ _tag: "Release", id: `t${n}` }, take(`t${n + 1}`, needs)]))
        yield* join(0, 10)
        const amongFew = yield* passOn(0)
        yield* join(10, 3000)
        expect(yield* passOn(1)).toEqual(amongFew)
        expect(yield* commandsOf(redis, permits.exchange([]))).toEqual({ evalsha: 1, get: 1, time: 1, zrange: 2 })
        expect(yield* permits.keys()).toMatchObject([{ holders: 1, waiters: 3007 }])
      })
  )

  it.scopedLive("changes nothing if it lacks a right, and renews on a full server", () =>
    Effect.gen(function* () {
      const { permits, redis } = yield* setUp()
      const lease = newLease()
      yield* permits.exchange([take("holder", needs, { lease }), take("waiter", needs)])
      const release = permits.exchange([{ _tag: "Release", id: "holder" }])
      for (const command of ["hset", "hdel", "zadd", "zrem"]) {
        yield* redis("ACL", "SETUSER", "default", "+@all", `-${command}`)
        expect((yield* Effect.flip(release)).message).toContain(command.toUpperCase())
      }
      yield* redis("ACL", "SETUSER", "default", "+@all")
      yield* redis("CONFIG", "SET", "maxmemory", "1")
      expect((yield* permits.exchange([{ _tag: "Renew", id: "holder", lease }])).standings).toMatchObject([
        { _tag: "Held" }
      ])
      expect((yield* release).offers).toMatchObject([{ id: "waiter" }])
    })
  )
})
