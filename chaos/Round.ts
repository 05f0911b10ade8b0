import { Runs } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import * as FiberSet from "effect/FiberSet"
import * as Layer from "effect/Layer"
import * as Random from "effect/Random"
import { join } from "node:path"
import * as Backend from "./Backend.ts"
import * as Drills from "./Drills.ts"
import { gather, untilUnused } from "./Evidence.ts"
import { deal } from "./Faults.ts"
import * as Fleet from "./Fleet.ts"
import * as Ledger from "./Ledger.ts"
import { seeOthersThrough, seeThrough } from "./Operator.ts"
import * as Proxy from "./Proxy.ts"
import { storeAt } from "./stores.ts"
import * as Witness from "./Witness.ts"
import * as Workload from "./Workload.ts"

/** A round for each store, and one on Postgres in which runners do the work. */
export const rounds = [...Backend.stores, "cluster"] as const

export type Round = (typeof rounds)[number]

/** How long the runs get to finish after the last fault. */
const patience = "2 minutes"

/** Keeps a fleet busy on one store while it deals the faults, lets the runs finish, and gives what it saw. */
export const play = Effect.fnUntraced(function* (round: Round, faults: number, seed: number) {
  const backend = yield* Backend.start(round === "cluster" ? "postgres" : round)
  const { folder, server } = backend
  // It follows a failover, and suffers no fault of its own.
  const address = server ? (yield* Proxy.make(() => server.current.url)).url : backend.address
  const ledger = Ledger.open(join(folder, "ledger.jsonl"))
  const [definition, drilled] = [Workload.define(ledger), Workload.defineDrills(ledger)]
  const services = yield* Layer.mergeAll(definition.layer, drilled.layer, Runs.layer(Workload.timing)).pipe(
    Layer.provideMerge(Witness.layer(ledger)),
    Layer.provide(storeAt(address)),
    Layer.build
  )
  const workers = yield* Fleet.make(backend, ledger, round === "cluster" ? "driver" : "worker")
  const runners = round === "cluster" ? yield* Fleet.make(backend, ledger, "runner") : Fleet.none
  const orders: Array<Workload.Order> = []
  let [dealing, ordered, supplying] = [true, 0, true]

  const submit = (order: Workload.Order, to = definition) =>
    Effect.suspend(() => {
      orders.push(order)
      return Effect.provide(seeThrough(to, ledger, order), services)
    })

  const supply = (lane: (typeof Workload.lanes)[number]) =>
    Effect.gen(function* () {
      const index = ordered++
      yield* submit(lane(yield* Effect.withRandom(Workload.orderOf(index), Random.make(`${seed} ${index}`))))
    }).pipe(Effect.repeat({ while: () => dealing }))

  const storm = Effect.gen(function* () {
    yield* Fleet.untilFree([...workers.seats, ...runners.seats])
    const operator = yield* FiberSet.make()
    const fork = yield* FiberSet.runtime(operator)<never>()
    const unlessItFails = Effect.raceFirst(Effect.zipRight(FiberSet.join(operator), Effect.never))
    fork(Effect.map(Effect.forEach(Workload.lanes, supply, { concurrency: "unbounded" }), () => (supplying = false)))
    yield* FiberSet.run(
      operator,
      seeOthersThrough(definition, ledger, () => supplying)
    )
    const table = { backend, address, ledger, workers: workers.seats, runners: runners.seats }
    const dealer = deal({ ...table, submit: (order) => fork(submit(order)) }, faults)
    const dealt = yield* unlessItFails(Effect.withRandom(dealer, Random.make(seed)))
    dealing = false
    const drills =
      round === "cluster" ? [] : yield* Drills.hold(backend, workers.seats, ledger, (it) => submit(it, drilled))
    for (const name of drills) dealt.set(`drill: ${name}`, 1)
    yield* Effect.timeoutOption(unlessItFails(FiberSet.awaitEmpty(operator)), patience)
    yield* Effect.timeoutOption(untilUnused, "10 seconds")
    return dealt
  }).pipe(Effect.scoped)

  const supervise = Effect.raceFirst(workers.supervise, runners.supervise)
  const dealt = yield* Effect.provide(Effect.raceFirst(storm, supervise), services)
  return { dealt, evidence: yield* Effect.provide(gather(orders, ledger), services) }
}, Effect.scoped)
