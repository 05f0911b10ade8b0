import { agentWorkloads } from "./agents/workloads.ts"
import { noStore, us } from "./engines.ts"
import type { ByEngine } from "./results.ts"
import { shapes } from "./speed.ts"
import { ratioOf, type Spread, type Spreads } from "./spread.ts"
import type { StoreName } from "./stores.ts"
import { noStoreTargets, peerTargets, stragglerTargets, type Target } from "./targets.ts"

export interface Standing {
  readonly workload: string
  /** What our figure is over. */
  readonly over: string
  readonly ratio: Spread
  readonly target: Target | undefined
}

/** How effect-swarm stands on one store. A ratio is left out unless both of its sides ran. */
export const standingsOf = (store: StoreName, engines: ByEngine): Array<Standing> => {
  const { [us]: own, [noStore]: plain, ...durable } = engines
  return [...agentWorkloads, ...shapes].flatMap((workload) => {
    const ours = own?.[workload]
    if (!ours) return []
    if (workload === "straggler")
      return [{ workload, over: "the ideal time", ratio: ours, target: stragglerTargets[store] }]
    const against = (over: string, theirs: Spread | undefined, target: Target | undefined): Array<Standing> =>
      theirs ? [{ workload, over, ratio: ratioOf(ours, theirs), target }] : []
    const [fastest] = Object.values(durable)
      .flatMap((figures) => figures[workload] ?? [])
      .toSorted((a, b) => b.median - a.median)
    return [
      ...against("the fastest durable peer", fastest, peerTargets[store]?.[workload]),
      ...against("no store", plain?.[workload], noStoreTargets[store]?.[workload])
    ]
  })
}

/** Our figures on one store, with DBOS's rate of steps and ours over it if both ran. */
export const ownFigures = ({ [us]: own = {}, DBOS }: ByEngine): Spreads =>
  own.stepRate && DBOS?.stepRate
    ? { ...own, dbosStepRate: DBOS.stepRate, stepsOverDbos: ratioOf(own.stepRate, DBOS.stepRate) }
    : own
