// SQL about a row of `swarm_runs`: whether it is due, and where claims find it.
import { SwarmStore } from "@effect-swarm/core"

/** A run that awaits its turn is only due for a request. */
export const isAdmitted = "(awaits_turn = 0 OR has_requests = 1)"

export const isFree = (now: string): string => `lease_expires_at <= ${now} AND claimable_at <= ${now}`

export const isDue = (now: string): string => `ready_at <= ${now} AND ${isAdmitted} AND ${isFree(now)}`

/** Whether it calls for a due notice, if it has no lease. */
export const isDueSoon = (now: string): string => `ready_at <= ${now} + ${SwarmStore.dueMargin} AND ${isAdmitted}`

export const lines = { ordinary: 1, suspects: 2 }

/** The value of `line`, which is null unless the condition holds. */
export const lineIf = (condition: string, claims = "claims"): string =>
  `CASE WHEN ${condition} THEN
     CASE WHEN ${claims} < ${SwarmStore.suspectClaims} THEN ${lines.ordinary} ELSE ${lines.suspects} END
   END`

export const isUnfinished = (status = "status"): string => `${status} IN ('running', 'suspended')`

export const notify = "PERFORM pg_notify('effect_swarm', 'due:' || current_schema())"
