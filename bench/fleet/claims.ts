import assert from "node:assert/strict"
import { setTimeout } from "node:timers/promises"
import { createClient, createSwarm } from "@effect-swarm/core/promise"
import * as Effect from "effect/Effect"
import { copierOn } from "../copies.ts"
import { type Claim, claimsLogged } from "../counted.ts"
import { oneTask } from "../handler.ts"
import { type Figures, inLanes, median, sized, sum, until } from "../harness.ts"
import { newPlace, type Place, startWorkers } from "../rig/workers.ts"
import { freshStore, type StoreName } from "../stores.ts"

const capacity = 20

/** Each run is stored this long before it is due, so that the store has it yet to line up. */
const notice = 1000

const held: Array<() => void> = []

const execute = () => new Promise<void>((resolve) => held.push(resolve))

const definition = { name: "bench", reducers: { handler: { execute } } }

export const worker = async (place: Place) => {
  const { claims, store } = claimsLogged(await freshStore(...place))
  const swarm = createSwarm({ ...definition, store })
  await swarm.list()
  const filled = async () => {
    await until(() => held.length >= capacity, "A worker did not fill up.", 5)
    return claims.splice(0)
  }
  return {
    start: () => swarm.startWorker({ capacity }).then(filled),
    /** Ends all its runs at once, and gives the claims that replaced them. */
    refill: () => (held.splice(0).forEach((end) => end()), filled())
  }
}

const millisOf = ({ answeredAt, sentAt }: Claim) => answeredAt - sentAt

/** Three full workers, on a store that keeps this many runs due. */
const fleetWith = async (runs: number, scopes: number, storeName: StoreName, address: string) => {
  const { close, layer, place, store } = await newPlace(storeName, address)
  const client = createClient({ ...definition, store: layer })
  await client.enqueue({ ...oneTask, scope: "tenant 0" })
  const copy = await copierOn(store)
  const [workers] = await Promise.all([
    startWorkers<typeof worker>(import.meta.url, place),
    inLanes(runs - 1, 64, (index) => copy({ scope: `tenant ${(index + 1) % scopes}`, wakeAt: Date.now() + notice }))
  ])
  await setTimeout(notice)

  /** The workers go one after another, and each run that they take is replaced in its scope. */
  const lap = async (method: "start" | "refill") => {
    const fills: Array<Array<Claim>> = []
    for (const { call } of workers.each) {
      const claims = await call(method)
      await Promise.all(claims.flatMap((claim) => claim.runs.map(({ scope }) => copy({ scope }))))
      fills.push(claims)
    }
    return fills
  }
  const end = async () => {
    const due = await Effect.runPromise(store.dueRuns())
    // A worker that stalls past its leases adds its runs to them.
    assert(sum(due.map(({ count }) => count)) >= runs && due.length === scopes, "Too few runs or scopes stayed due.")
    await Promise.all([workers.kill(), client.close().then(close)])
  }
  return { lap, end }
}

/** What a worker's claims for all its places take, among 100,000 due runs in 1,000 scopes, over 1,000 in 10. */
export default async (store: StoreName, address: string): Promise<Figures> => {
  const [few, many] = await Promise.all([
    fleetWith(sized(1000), 10, store, address),
    fleetWith(sized(100_000), sized(1000), store, address)
  ])
  const lap = async (method: "start" | "refill") => ({ few: await few.lap(method), many: await many.lap(method) })
  const early = [await lap("start"), ...(await inLanes(sized(33), 1, () => lap("refill")))]
  const late = await inLanes(sized(15), 1, () => lap("refill"))
  await Promise.all([few.end(), many.end()])

  const timesOf = (fills: ReadonlyArray<ReadonlyArray<Claim>>) => fills.map((claims) => sum(claims.map(millisOf)))
  const [firstClaimMillis = NaN, ...next] = timesOf(early.flatMap((each) => each.many)).slice(0, 101)
  const claimMillis = median(timesOf(late.flatMap((each) => each.many)))
  return {
    claimMillis,
    claimTime: claimMillis / median(timesOf(late.flatMap((each) => each.few))),
    firstClaimMillis,
    earlyClaimMillis: sum(next) / next.length
  }
}
