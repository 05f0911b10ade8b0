import { Runs } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Layer from "effect/Layer"
import * as Random from "effect/Random"
import { join } from "node:path"
import * as Backend from "./Backend.ts"
import { gather } from "./Evidence.ts"
import { deal } from "./Faults.ts"
import * as Fleet from "./Fleet.ts"
import * as Ledger from "./Ledger.ts"
import { seeOthersThrough, seeThrough } from "./Operator.ts"
import { storeAt } from "./stores.ts"
import * as Witness from "./Witness.ts"
import * as Workload from "./Workload.ts"

/** A round for each store, and one on Postgres in which runners do the work. */
export const rounds = [...Backend.stores, "cluster"] as const

export type Round = (typeof rounds)[number]

const openRuns = 6

/** How long the runs get to finish after the last fault. */
const patience = "2 minutes"

/** Keeps a fleet busy on one store while it deals the faults, lets the runs finish, and gives what it saw. */
export const play = Effect.fnUntraced(function* (round: Round, faults: number, seed: number) {
  const backend = yield* Backend.start(round === "cluster" ? "postgres" : round)
  const ledger = Ledger.open(join(backend.folder, "ledger.jsonl"))
  const definition = Workload.define(ledger)
  const services = yield* Layer.merge(definition.layer, Runs.layer(Workload.timing)).pipe(
    Layer.provideMerge(Witness.layer(ledger)),
    Layer.provide(storeAt(backend.address)),
    Layer.build
  )
  const workers = yield* Fleet.make(backend, ledger, round === "cluster" ? "driver" : "worker")
  const runners = round === "cluster" ? yield* Fleet.make(backend, ledger, "runner") : Fleet.none
  const orders: Array<Workload.Order> = []
  let [dealing, ordered, supplying] = [true, 0, true]

  const supply = Effect.gen(function* () {
    const index = ordered++
    const order = yield* Effect.withRandom(Workload.orderOf(index), Random.make(`${seed} ${index}`))
    orders.push(order)
    yield* seeThrough(definition, ledger, order)
  }).pipe(Effect.repeat({ while: () => dealing }))

  const storm = Effect.gen(function* () {
    while (![...workers.seats, ...runners.seats].every(({ free }) => free)) yield* Effect.sleep(50)
    const supplied = Effect.map(
      Effect.replicateEffect(supply, openRuns, { concurrency: "unbounded" }),
      () => (supplying = false)
    )
    const others = seeOthersThrough(definition, ledger, () => supplying)
    const operator = yield* Effect.fork(Effect.zip(supplied, others, { concurrent: true }))
    const dealer = Effect.withRandom(deal(backend, workers.seats, runners.seats, faults), Random.make(seed))
    const dealt = yield* Effect.raceFirst(dealer, Effect.zipRight(Fiber.join(operator), Effect.never))
    dealing = false
    yield* Effect.timeoutOption(Fiber.join(operator), patience)
    return dealt
  })

  const supervise = Effect.raceFirst(workers.supervise, runners.supervise)
  const dealt = yield* Effect.provide(Effect.raceFirst(storm, supervise), services)
  return { dealt, evidence: yield* Effect.provide(gather(orders, ledger), services) }
}, Effect.scoped)
