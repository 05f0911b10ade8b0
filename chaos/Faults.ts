import * as Reactivity from "@effect/experimental/Reactivity"
import * as SqliteClient from "@effect/sql-sqlite-node/SqliteClient"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Option from "effect/Option"
import * as Random from "effect/Random"
import * as Schedule from "effect/Schedule"
import type { Backend, Server } from "./Backend.ts"
import type { Child } from "./Child.ts"
import type { Seat } from "./Fleet.ts"
import type { Instruction } from "./Instructions.ts"
import type { Proxy } from "./Proxy.ts"
import { timing } from "./Workload.ts"

/** What the seed decides about one fault, besides its kind. */
interface Draw {
  readonly seat: number
  /** Milliseconds that outlast a lease. */
  readonly long: number
  /** Milliseconds that may or may not. */
  readonly any: number
}

interface Fault {
  readonly name: string
  readonly weight: number
  /** Waits for a victim, and gives the effect that strikes it and says whether it hit. */
  readonly aim: (draw: Draw) => Effect.Effect<Effect.Effect<boolean>>
}

const { leaseTtl } = timing

const hit = (effect: Effect.Effect<unknown>) => Effect.as(effect, true)

/** A fault that waits for a certain moment misses if that doesn't come. */
const hitSoon = (effect: Effect.Effect<unknown>) =>
  Effect.map(Effect.timeoutOption(effect, 3 * leaseTtl), Option.isSome)

const instruct = (child: Child, instruction: Instruction) => child.tell(instruction)

/** Takes the drawn seat's process, or the next that is free. */
const take = (seats: ReadonlyArray<Seat>, first: number): Effect.Effect<readonly [Seat, Child]> =>
  Effect.suspend(() => {
    const seat = [...seats.slice(first), ...seats].find(({ free }) => free)
    const child = seat?.free
    if (!child) return Effect.zipRight(Effect.sleep(50), take(seats, first))
    seat.free = undefined
    return Effect.succeed([seat, child] as const)
  })

const fatal = (seats: ReadonlyArray<Seat>, strike: (child: Child) => Effect.Effect<void>) => (draw: Draw) =>
  Effect.map(take(seats, draw.seat), ([, child]) => Effect.zipRight(strike(child), hitSoon(child.exit)))

const passing =
  (seats: ReadonlyArray<Seat>, strike: (child: Child, millis: number) => Effect.Effect<void>) => (draw: Draw) =>
    Effect.map(take(seats, draw.seat), ([seat, child]) =>
      hit(Effect.map(strike(child, draw.long), () => (seat.free = child)))
    )

const kill = (child: Child) => child.signal("SIGKILL")

const pause = (child: Child, millis: number) =>
  Effect.zipRight(child.signal("SIGSTOP"), Effect.delay(child.signal("SIGCONT"), millis))

const block = (child: Child, blockFor: number) => Effect.zipRight(instruct(child, { blockFor }), Effect.sleep(blockFor))

const workerFaults = (seats: ReadonlyArray<Seat>): Array<Fault> => [
  { name: "kill -9", weight: 2, aim: fatal(seats, kill) },
  {
    name: "kill -9 just after a commit",
    weight: 1,
    aim: fatal(seats, (child) => instruct(child, { dieAfterCommit: true }))
  },
  { name: "SIGSTOP past the lease", weight: 4, aim: passing(seats, pause) },
  { name: "event loop blocked past the lease", weight: 3, aim: passing(seats, block) }
]

/** A runner's timeout is as long as a lease. */
const runnerFaults = (seats: ReadonlyArray<Seat>): Array<Fault> => [
  { name: "runner: kill -9", weight: 3, aim: fatal(seats, kill) },
  { name: "runner: SIGTERM", weight: 2, aim: fatal(seats, (child) => child.signal("SIGTERM")) },
  { name: "runner: SIGSTOP past its timeout", weight: 5, aim: passing(seats, pause) },
  { name: "runner: event loop blocked", weight: 3, aim: passing(seats, block) },
  { name: "runner: connections reset", weight: 6, aim: passing(seats, (child) => instruct(child, { hangUp: true })) }
]

const serverFaults = (seats: ReadonlyArray<Seat>, server: Server): Array<Fault> => {
  const network = (strike: (proxy: Proxy, draw: Draw) => Effect.Effect<boolean>) => (draw: Draw) =>
    Effect.map(take(seats, draw.seat), ([seat, child]) =>
      Effect.tap(seat.proxy ? strike(seat.proxy, draw) : Effect.succeed(false), () => void (seat.free = child))
    )
  const turn = Effect.unsafeMakeSemaphore(1)
  // A server that is still starting could not be stopped, so these finish even after Ctrl-C.
  const outage = (strike: () => Promise<void>) => () =>
    Effect.as(turn.take(1), hit(Effect.promise(strike)).pipe(Effect.ensuring(turn.release(1)), Effect.uninterruptible))
  return [
    { name: "connections cut", weight: 3, aim: network((proxy, { any }) => hit(proxy.cut(Effect.sleep(any)))) },
    { name: "network silent", weight: 2, aim: network((proxy, { any }) => hit(proxy.silence(Effect.sleep(any)))) },
    // Only a commit carries events, and each has a timestamp.
    { name: "cut after a commit is sent", weight: 4, aim: network((proxy) => hitSoon(proxy.loseReply("timestamp"))) },
    { name: "server crash", weight: 1, aim: outage(() => server.crash().then(server.restart)) },
    { name: "server restart", weight: 1, aim: outage(server.restart) }
  ]
}

const lockFault = Effect.fnUntraced(function* (filename: string) {
  const sql = yield* Effect.provide(SqliteClient.make({ filename, disableWAL: true }), Reactivity.layer)
  // Waiting inside SQLite would block this process, which may be the one that must wake the lock's holder.
  yield* sql`PRAGMA busy_timeout = 0`
  const lock = Effect.orDie(Effect.retry(sql`BEGIN IMMEDIATE`, Schedule.spaced(10)))
  const fault: Fault = {
    name: "write lock held",
    weight: 4,
    aim: ({ any }) => Effect.as(lock, hit(Effect.delay(Effect.orDie(sql`ROLLBACK`), any)))
  }
  return [fault]
})

/**
 * Deals faults until `count` have hit, and counts them by name. They overlap. The seed fixes their kinds, order and
 * lengths, but not what the workers are doing at the time.
 */
export const deal = Effect.fnUntraced(function* (
  backend: Backend,
  seats: ReadonlyArray<Seat>,
  runners: ReadonlyArray<Seat>,
  count: number
) {
  const { address, server } = backend
  const faults = [
    ...workerFaults(seats),
    ...(runners.length > 0 ? runnerFaults(runners) : []),
    ...(server ? serverFaults(seats, server) : yield* lockFault(address))
  ]
  const dealt = new Map(faults.map(({ name }) => [name, 0]))
  // The first faults are one of each kind, so that a short round has them all.
  const deck = [...(yield* Random.shuffle(faults))]
  const weighted = faults.flatMap((fault) => Array.from({ length: fault.weight }, () => fault))

  const launch = ({ aim, name }: Fault) =>
    Effect.gen(function* () {
      const draw = yield* Effect.all({
        seat: Random.nextIntBetween(0, seats.length),
        long: Random.nextIntBetween(1.2 * leaseTtl, 2 * leaseTtl),
        any: Random.nextIntBetween(0, 1.6 * leaseTtl)
      })
      yield* Effect.sleep(yield* Random.nextIntBetween(0.2 * leaseTtl, 1.2 * leaseTtl))
      const strike = yield* aim(draw)
      return yield* Effect.fork(Effect.tap(strike, (landed) => landed && dealt.set(name, (dealt.get(name) ?? 0) + 1)))
    })

  for (let left = count; left > 0;) {
    while (deck.length < left) deck.push(...(yield* Random.shuffle(weighted)))
    const outcomes = yield* Fiber.joinAll(yield* Effect.forEach(deck.splice(0, left), launch))
    left -= outcomes.filter(Boolean).length
  }
  return dealt
}, Effect.scoped)
