// Faults that must cost no work. Among others nobody could tell, so each also comes once alone, to runs with a longer lease.
import { groupBy } from "effect/Array"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import type { Backend } from "./Backend.ts"
import * as Failover from "./Failover.ts"
import { proxiesOf, type Seat, untilFree } from "./Fleet.ts"
import { type Ledger, only } from "./Ledger.ts"
import { limits } from "./Limits.ts"
import * as Locks from "./Locks.ts"
import { drillLease, openGate, type Order, plainOrder } from "./Workload.ts"

interface Scene {
  /** The runs at work, which wait at a gate. The first shares its worker with the most others. */
  readonly held: ReadonlyArray<Order>
  readonly open: (orders: ReadonlyArray<Order>) => Effect.Effect<void>
  /** Gives those of the runs that don't finish in good time. */
  readonly stragglers: (orders: ReadonlyArray<Order>) => Effect.Effect<ReadonlyArray<Order>>
}

/** The runs that the fault may cost their work, and those that it held up. */
interface Outcome {
  readonly exposed?: ReadonlyArray<Order>
  readonly late?: ReadonlyArray<Order>
}

type Drill = (scene: Scene) => Effect.Effect<Outcome>

/** Half of the runs must commit at once, and the others keep their leases and permits for longer than those last. */
const outlast = ({ held, open }: Scene) => Effect.zipRight(open(held.slice(held.length / 2)), Effect.sleep(drillLease))

const drillsOf = ({ postgres, server }: Backend, seats: ReadonlyArray<Seat>): Record<string, Drill> => {
  const proxies = proxiesOf(seats)
  const silence: Drill = (scene) =>
    Effect.as(Effect.all([...proxies.map(({ abandon }) => abandon), outlast(scene)]), {})

  const fullDisk: Drill = ({ held, open }) =>
    Effect.gen(function* () {
      for (const { free } of seats) if (free) yield* free.tell({ fullFor: 700 })
      yield* Effect.delay(open(held), 100)
      return {}
    })

  if (!postgres) return server ? { "silent connections": silence } : { "a full disk": fullDisk }

  const lockedRow: Drill = ({ held, open, stragglers }) =>
    Effect.gen(function* () {
      if (!(yield* Locks.onRow(postgres.current.url, held[0]?.runId)))
        return yield* Effect.dieMessage("No row was locked.")
      yield* open(held)
      return { exposed: held.slice(0, 1), late: yield* stragglers(held.slice(1)) }
    }).pipe(Effect.scoped)

  const failover: Drill = ({ held }) =>
    Effect.gen(function* () {
      const outage = yield* (yield* Failover.prepare(postgres))(proxies, 200)
      // Each permit is renewed on the new primary.
      yield* Effect.sleep(drillLease / 2)
      return { exposed: outage > drillLease / 3 ? held : [] }
    }).pipe(Effect.scoped, Effect.uninterruptible)

  return { "silent connections": silence, "a locked row": lockedRow, "a failover": failover }
}

/** Many times what a drill takes. */
const patience = "30 seconds"

/** `submit` sees a run through. It gives the drills' names. */
export const hold = Effect.fnUntraced(function* <E, R>(
  backend: Backend,
  seats: ReadonlyArray<Seat>,
  ledger: Ledger,
  submit: (order: Order) => Effect.Effect<unknown, E, R>
) {
  const drills = Object.entries(drillsOf(backend, seats))
  for (const [round, [name, drill]] of drills.entries()) {
    yield* untilFree(seats)
    // Two more than the limit lets work, so that some wait in line.
    const orders = Array.from({ length: limits.berths.concurrency + 2 }, (_, index) => ({
      ...plainOrder(`run-drill-${round}-${index}`, [{ id: "moor", reducer: "moor" }]),
      scope: `drill-${index % 2}`
    }))
    const fibers = new Map(
      yield* Effect.forEach(orders, (it) => Effect.map(Effect.fork(submit(it)), (fiber) => [it, fiber] as const))
    )
    const scene = yield* sceneOf(ledger, fibers)
    const { exposed = [], late = [] } = yield* drill(scene)
    yield* scene.open(orders)
    const spared = scene.held.filter((order) => !exposed.includes(order))
    const ids = (some: ReadonlyArray<Order>) => [...new Set(some.map(({ runId }) => runId))]
    ledger.append({
      kind: "drill",
      name,
      spared: ids(spared),
      late: ids([...late, ...(yield* scene.stragglers(orders))])
    })
    for (const fiber of fibers.values()) yield* Effect.flatMap(Fiber.poll(fiber), Effect.transposeOption)
  }
  return drills.map(([name]) => name)
})

/** Waits until the limit is in full use. */
const sceneOf = Effect.fnUntraced(function* <E>(
  ledger: Ledger,
  fibers: ReadonlyMap<Order, Fiber.RuntimeFiber<unknown, E>>
) {
  const atWork = () =>
    only(ledger.read(), "enter").flatMap(({ pid, runId }) =>
      [...fibers.keys()].flatMap((order) => (order.runId === runId ? [{ pid, order }] : []))
    )
  const isFull = () => atWork().length >= limits.berths.concurrency
  yield* Effect.orDie(Effect.timeout(Effect.repeat(Effect.sleep(50), { until: isFull }), patience))
  const byWorker = Object.values(groupBy(atWork(), ({ pid }) => String(pid))).toSorted((a, b) => b.length - a.length)
  const scene: Scene = {
    held: byWorker.flat().map(({ order }) => order),
    open: (orders) => Effect.sync(() => orders.forEach(({ runId }) => openGate(ledger, runId))),
    stragglers: (orders) => {
      const left = () => orders.filter((order) => fibers.get(order)?.unsafePoll() === null)
      const waited = Effect.repeat(Effect.sleep(50), { until: () => left().length === 0 })
      return Effect.map(Effect.timeoutOption(waited, patience), left)
    }
  }
  return scene
})
