import { us } from "./engines.ts"
import type { ByEngine } from "./measure.ts"
import type { Shape } from "./speed.ts"
import type { StoreName } from "./stores.ts"

export type Target = readonly [relation: "≥" | "≤" | "<", bound: number]

export const meets = (value: number, [relation, bound]: Target): boolean =>
  relation === "≥" ? value >= bound : relation === "≤" ? value <= bound : value < bound

/** Our speed over the fastest peer's, and for `straggler` our time over the ideal. */
export const speedTargets: Partial<Record<StoreName, Record<Shape, Target>>> = {
  sqlite: { fan: ["≥", 10], chain: ["≥", 2], many: ["≥", 2], straggler: ["≤", 1.08] },
  postgres: { fan: ["≥", 12], chain: ["≥", 2], many: ["≥", 2.5], straggler: ["≤", 1.1] },
  redis: { fan: ["≥", 4], chain: ["≥", 1.3], many: ["≥", 1.5], straggler: ["≤", 1.08] }
}

/** The figure that a speed target is about. It is unknown if it needs a peer and none ran. */
export const standing = ({ [us]: own, ...peers }: ByEngine, shape: Shape): number | undefined => {
  const [ours, theirs] = [own?.[shape], Object.values(peers).flatMap((figures) => figures[shape] ?? [])]
  if (ours === undefined || shape === "straggler") return ours
  return theirs.length > 0 ? ours / Math.max(...theirs) : undefined
}

export type Measures = Readonly<Record<string, readonly [label: string, target?: Target]>>

export const growthMeasures: Measures = {
  bigFan: ["Tasks a second in a fan of 100,000"],
  bigFanTime: ["Its time a task, over that at 10,000", ["≤", 1.2]],
  bigFanMegabytes: ["Its peak RSS, in MB", ["<", 500]],
  resumeShare: ["Resuming it, to the first dispatch, over its time", ["<", 1 / 3]],
  fanBytes: ["Stored bytes a task in `fan`", ["<", 500]],
  chainCommits: ["Commits for a chain of 1,000", ["≤", 1000 + 2]],
  agentCommits: ["Commits for an agent's 400 calls and its answer", ["≤", 2 * 401 + 2]],
  agentBytes: ["Bytes that it writes, over those of 200 calls", ["≤", 2.2]],
  boardPost: ["A step that posts, at 100,000 notes over 1,000", ["≤", 2]],
  boardClaim: ["The same, taking a claim", ["≤", 2]],
  boardRead: ["The same, reading a page of a channel", ["≤", 2]],
  heap: ["Heap after 5,000 settled runs, over 500", ["≤", 1.2]],
  noticeMillis: ["A commit reaching a reader in another process, in ms"],
  notice: ["The same, over a bare round trip with a write", ["<", 5]],
  historyClaim: ["A worker's claim, at 100,000 runs over 1,000", ["≤", 2]],
  historyList: ["A page of runs, at 100,000 runs over 1,000", ["≤", 2]]
}

/** By suite. A figure that is not here is shown under its own name. */
export const suiteMeasures: Readonly<Record<string, Measures>> = {
  startup: { helpMillis: ["`effect-swarm --help`, in ms", ["<", 1000]] },
  colony: {
    tenTurnsMillis: ["Ten agents with a turn of 200 ms each, in ms", ["<", 300]],
    megabytes: ["Peak RSS with 1,000 agents and 100,000 events, in MB", ["<", 500]],
    lastMegabytes: ["The same by its end, at 100,000 notes and twice the events"],
    post: ["A turn that posts, at 100,000 notes over 1,000", ["≤", 2]],
    claim: ["The same, taking a claim", ["≤", 2]],
    list: ["The same, listing the channels", ["≤", 2]]
  },
  types: {
    oldestSeconds: ["Checking 50 bindings and 500 tasks on TypeScript 5.9, in s"],
    oldestRatio: ["The same, over 25 and 250", ["≤", 2.2]],
    seconds: ["Checking 50 bindings and 500 tasks on TypeScript 7, in s"],
    ratio: ["The same, over 25 and 250", ["≤", 2.2]]
  },
  cluster: { speedup: ["Four runners over one", ["≥", 3.5]] },
  dashboard: {
    tasks10kUsableMillis: ["Opening 10,000 tasks in 100 layers, in ms", ["<", 2000]],
    chain10kUsableMillis: ["Opening a chain of 10,000, in ms", ["<", 2000]],
    events100kUsableMillis: ["Opening a colony of 100,000 events, in ms", ["<", 2000]],
    graphLongestFrameMillis: ["Longest frame in scrolling the chain's graph, in ms", ["<", 100]],
    timelineLongestFrameMillis: ["The same, the layers' timeline", ["<", 100]],
    agentsLongestFrameMillis: ["The same, the colony's agents", ["<", 100]],
    boardLongestFrameMillis: ["The same, its board", ["<", 100]],
    eventsLongestFrameMillis: ["The same, its events", ["<", 100]],
    events100kStepBackMillis: ["A step back in its history, in ms"]
  }
}
