import { describe } from "@effect/vitest"
import { worldOn } from "../support.ts"
import { agents } from "./agents.ts"
import { approvals } from "./approvals.ts"
import { board } from "./board.ts"
import { budgets } from "./budgets.ts"
import { children } from "./children.ts"
import { checkpoints } from "./checkpoints.ts"
import { conversations } from "./conversations.ts"
import { copies } from "./copies.ts"
import { followers } from "./followers.ts"
import { forks } from "./forks.ts"
import { graphs } from "./graphs.ts"
import { housekeeping } from "./housekeeping.ts"
import { limits } from "./limits.ts"
import { observers } from "./observers.ts"
import { receipts } from "./receipts.ts"
import { recovery } from "./recovery.ts"
import { repeats } from "./repeats.ts"
import { schedules } from "./schedules.ts"
import { spawning } from "./spawning.ts"
import { turns } from "./turns.ts"
import { waits } from "./waits.ts"
import { workers } from "./workers.ts"

/** The engine's behaviour, which is the same on every store. `storeLayer` gives an empty store each time. */
export const behaviour = (storeLayer) => {
  const topics = {
    graphs,
    spawning,
    recovery,
    checkpoints,
    agents,
    receipts,
    conversations,
    approvals,
    budgets,
    board,
    workers,
    turns,
    limits,
    waits,
    children,
    schedules,
    forks,
    copies,
    repeats,
    observers,
    followers,
    housekeeping
  }
  for (const [name, topic] of Object.entries(topics)) describe(name, () => topic(worldOn(storeLayer)))
}
