import type { Seen, State } from "./State.ts"
import type { Wait } from "./Schemas.ts"

const waits = new Map<string, Wait>([
  ["something to concern it", "asleep"],
  ["the colony to be unpaused", "paused"],
  ["a turn", "turns"],
  ["a slot", "slot"],
  ["the turn delay", "delay"],
  ["more budget", "budget"]
])

/** Gives an event of format 1 the fields that it lacks. Nothing else in the colony knows that format. */
export const lift = ({ goal, members }: State, event: Seen): Seen => {
  if (event.type === "task.waiting" && event.kind === undefined) return { ...event, kind: waits.get(event.reason) }
  // The founders came straight after the goal, with two events each.
  if (event.type === "colony:agent.spawned" && event.isFounder === undefined)
    return { ...event, isFounder: event.sequence - 2 * members.size - 1 === goal }
  return event
}
