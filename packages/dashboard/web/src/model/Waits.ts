import type { Fold, Step } from "@effect-swarm/core"
import { count, date } from "./Format.ts"
import type { EventOf, Moment } from "./Journal.ts"

export const subjectOf = ({ kind, name, topic }: Step): string => {
  if (kind === "receive") return `a value on the topic ${topic}`
  if (kind === "child") return `the child run ${name}`
  return `${kind === "sleep" ? "the sleep" : "another try of the step"} ${name}`
}

/** What a task waits for, and until when. The engine's own words for it give times in UTC. */
export const waitOf = ({ attempt, children, limit, waitingFor, waits, wakeAt }: Fold.Task): string | undefined => {
  if (limit !== undefined) return waitingFor
  const [first] = waits
  const until = wakeAt === undefined ? "" : `, until ${date(wakeAt)}`
  if (!first) return attempt === 0 && wakeAt !== undefined ? `its delay${until}` : waitingFor
  const isSuspended = children.some(({ runId, status }) => runId === first.runId && status === "suspended")
  const others = waits.length > 1 ? `, and ${count(waits.length - 1)} more` : ""
  return `${subjectOf(first)}${isSuspended ? ", which is suspended" : ""}${others}${until}`
}

/** The values that no receive has taken, oldest first, by topic. */
export const unreceivedOf = ({ ofType, run }: Moment): Map<string, Array<EventOf<"value.sent">>> => {
  const taken = new Set<number | undefined>()
  const moves = [...ofType("wait.ended"), ...ofType("wait.dropped")].toSorted((a, b) => a.sequence - b.sequence)
  for (const { type, value } of moves) taken[type === "wait.ended" ? "add" : "delete"](value)
  const topics = new Set(run.unreceived().map(({ topic }) => topic))
  const left = ofType("value.sent").filter(({ sequence, topic }) => topics.has(topic) && !taken.has(sequence))
  return Map.groupBy(left, ({ topic }) => topic)
}
