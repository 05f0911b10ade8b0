import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Option from "effect/Option"
import * as Random from "effect/Random"
import type { Backend, Server } from "./Backend.ts"
import type { Child } from "./Child.ts"
import { ahead, behind } from "./Clocks.ts"
import * as Failover from "./Failover.ts"
import { proxiesOf, type Seat, spawn } from "./Fleet.ts"
import type { Instruction } from "./Instructions.ts"
import type { Ledger } from "./Ledger.ts"
import * as Locks from "./Locks.ts"
import type { Proxy } from "./Proxy.ts"
import { alarmOrder, healthyOrder, killerOrder, type Order, scopes, timing } from "./Workload.ts"

/** What the faults are dealt to. */
export interface Table {
  readonly backend: Backend
  /** The store's, for a process with no seat. */
  readonly address: string
  readonly ledger: Ledger
  readonly workers: ReadonlyArray<Seat>
  readonly runners: ReadonlyArray<Seat>
  /** Has the operator see a run through. */
  readonly submit: (order: Order) => Fiber.Fiber<unknown, unknown>
}

/** What the seed decides about one fault, besides its kind. */
interface Draw {
  /** No other fault of the round has it. */
  readonly serial: number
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

const kill = (child: Child) => child.signal("SIGKILL")

const fatal = (seats: ReadonlyArray<Seat>, strike: (child: Child) => Effect.Effect<void>) => (draw: Draw) =>
  Effect.map(take(seats, draw.seat), ([, child]) =>
    strike(child).pipe(Effect.zipRight(hitSoon(child.exit)), Effect.zipLeft(kill(child)))
  )

/** A run may have killed the process meanwhile. */
const giveBack = (seat: Seat, child: Child) => Effect.sync(() => seat.child === child && (seat.free = child))

const passing =
  (seats: ReadonlyArray<Seat>, strike: (child: Child, millis: number) => Effect.Effect<void>) => (draw: Draw) =>
    Effect.map(take(seats, draw.seat), ([seat, child]) =>
      hit(Effect.zipRight(strike(child, draw.long), giveBack(seat, child)))
    )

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

/** Its tasks would kill a cluster's runners, and not its worker. */
const killer = ({ submit }: Table): Fault => ({
  name: "a run that kills its workers",
  weight: 1,
  aim: ({ serial }) =>
    Effect.sync(() => {
      for (const [index, scope] of scopes.entries()) submit(healthyOrder(`run-healthy-${serial}-${index}`, scope))
      return hit(Effect.timeoutOption(Fiber.await(submit(killerOrder(`run-killer-${serial}`))), "2 minutes"))
    })
})

const enqueuer = ({ address, ledger, submit }: Table, clock: string, skew: number): Fault => ({
  name: `enqueue with a clock ${clock}`,
  weight: 1,
  aim: ({ serial }) => {
    const order = alarmOrder(`run-alarm-${serial}`)
    const exit = Effect.flatMap(spawn(address, ledger, "enqueuer", skew, JSON.stringify(order)), (child) => child.exit)
    return Effect.succeed(Effect.map(Effect.scoped(exit), (code) => (submit(order), code === 0)))
  }
})

const serverFaults = (table: Table, server: Server): Array<Fault> => {
  const { backend, runners, workers } = table
  const network = (strike: (proxy: Proxy, draw: Draw) => Effect.Effect<boolean>) => (draw: Draw) =>
    Effect.map(take(workers, draw.seat), ([seat, child]) =>
      Effect.zipLeft(seat.proxy ? strike(seat.proxy, draw) : Effect.succeed(false), giveBack(seat, child))
    )
  const turn = Effect.unsafeMakeSemaphore(1)
  // A server that is still starting could not be stopped, so these finish even after Ctrl-C.
  const outage = (strike: (draw: Draw) => Effect.Effect<unknown>) => (draw: Draw) =>
    Effect.as(turn.take(1), hit(strike(draw)).pipe(Effect.ensuring(turn.release(1)), Effect.uninterruptible))
  const restart = Effect.promise(() => server.current.restart())
  const crash = Effect.promise(() => server.current.crash())
  const faults: Array<Fault> = [
    { name: "connections cut", weight: 3, aim: network((proxy, { any }) => hit(proxy.cut(Effect.sleep(any)))) },
    { name: "network silent", weight: 2, aim: network((proxy, { any }) => hit(proxy.silence(Effect.sleep(any)))) },
    { name: "open connections silent for good", weight: 2, aim: network((proxy) => hit(proxy.abandon)) },
    // Only a commit carries events, and each has a timestamp.
    { name: "cut after a commit is sent", weight: 4, aim: network((proxy) => hitSoon(proxy.loseReply("timestamp"))) },
    { name: "server crash", weight: 1, aim: outage(() => Effect.zipRight(crash, restart)) },
    { name: "server restart", weight: 1, aim: outage(() => restart) },
    enqueuer(table, "30 s behind", behind),
    enqueuer(table, "an hour ahead", ahead)
  ]
  const { postgres } = backend
  if (!postgres) return faults
  const failOver = ({ any }: Draw) =>
    Effect.scoped(
      Effect.flatMap(Failover.prepare(postgres), (strike) => strike(proxiesOf([...workers, ...runners]), any))
    )
  const lockRow = ({ long }: Draw) =>
    Effect.scoped(Effect.tap(Locks.onRow(postgres.current.url), (isLocked) => isLocked && Effect.sleep(long)))
  return [
    ...faults,
    { name: "a run's row locked", weight: 2, aim: (draw) => Effect.sync(() => lockRow(draw)) },
    { name: "failover to a standby", weight: 1, aim: outage(failOver) }
  ]
}

const fileFaults = Effect.fnUntraced(function* ({ backend, workers }: Table) {
  const { lock, unlock } = yield* Locks.onFile(backend.address)
  const fill = (fullFor: number) =>
    Effect.forEach(workers, ({ child }) => (child ? instruct(child, { fullFor }) : Effect.void))
  const faults: Array<Fault> = [
    { name: "write lock held", weight: 4, aim: ({ any }) => Effect.as(lock, hit(Effect.delay(unlock, any))) },
    {
      name: "SQLITE_FULL",
      weight: 2,
      aim: ({ any }) => Effect.succeed(hit(Effect.zipRight(fill(any), Effect.sleep(any))))
    }
  ]
  return faults
})

/**
 * Deals faults until `count` have hit, and at least one of each kind, and counts them by name. They overlap. The seed fixes
 * their kinds, order and lengths, but not what the workers are doing at the time.
 */
export const deal = Effect.fnUntraced(function* (table: Table, count: number) {
  const { backend, runners, workers } = table
  const others = [
    ...workerFaults(workers),
    ...(runners.length > 0 ? runnerFaults(runners) : []),
    ...(backend.server ? serverFaults(table, backend.server) : yield* fileFaults(table))
  ]
  // It takes the longest, so it comes first.
  const slow = runners.length > 0 ? [] : [killer(table)]
  const faults = [...others, ...slow]
  const dealt = new Map(faults.map(({ name }) => [name, 0]))
  const weighted = faults.flatMap((fault) => Array.from({ length: fault.weight }, () => fault))
  let serial = 0

  const launch = ({ aim, name }: Fault) =>
    Effect.gen(function* () {
      const draw = yield* Effect.all({
        serial: Effect.succeed(serial++),
        seat: Random.nextIntBetween(0, workers.length),
        long: Random.nextIntBetween(1.2 * leaseTtl, 2 * leaseTtl),
        any: Random.nextIntBetween(0, 1.6 * leaseTtl)
      })
      yield* Effect.sleep(yield* Random.nextIntBetween(0.2 * leaseTtl, 1.2 * leaseTtl))
      const strike = yield* aim(draw)
      return yield* Effect.fork(Effect.tap(strike, (landed) => landed && dealt.set(name, (dealt.get(name) ?? 0) + 1)))
    })

  const kinds = [...slow, ...(yield* Random.shuffle(others))]
  const deck: Array<Fault> = []
  for (let left = count; ;) {
    const hand = kinds.filter(({ name }) => dealt.get(name) === 0)
    while (hand.length + deck.length < left) deck.push(...(yield* Random.shuffle(weighted)))
    hand.push(...deck.splice(0, Math.max(0, left - hand.length)))
    if (hand.length === 0) return dealt
    const outcomes = yield* Fiber.joinAll(yield* Effect.forEach(hand, launch))
    left -= outcomes.filter(Boolean).length
  }
}, Effect.scoped)
