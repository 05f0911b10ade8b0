// Checks that one run's trouble, or one connection's, stays its own.
import { SwarmStore } from "@effect-swarm/core"
import { type Evidence, ofType, type RunCheck } from "./Evidence.ts"
import { type Entry, type Grant, only } from "./Ledger.ts"
import { timing } from "./Workload.ts"

/** Each kill of a worker, with the other runs at work there, and its run's claims since a driver last left it in good order. */
export const killsOf = (ledger: ReadonlyArray<Entry>) => {
  const streaks = new Map<string, ReadonlyArray<Grant>>()
  const working = new Map<string, Extract<Entry, { kind: "enter" }>>()
  return ledger.flatMap((entry) => {
    if (entry.kind === "grant") streaks.set(entry.runId, [...(streaks.get(entry.runId) ?? []), entry])
    else if (entry.kind === "intent" && entry.to === "leave") streaks.delete(entry.runId)
    else if (entry.kind === "enter") working.set(entry.id, entry)
    else if (entry.kind === "leave") working.delete(entry.id)
    if (entry.kind !== "kill") return []
    const { pid, runId } = entry
    const streak = streaks.get(runId) ?? []
    // One that stalled may wake to kill after its run has moved on.
    const claims = streak.slice(0, streak.findLastIndex((grant) => grant.pid === pid) + 1)
    const bystanders = [...working.values()].flatMap((it) => (it.pid === pid && it.runId !== runId ? [it.runId] : []))
    return [{ runId, claims, bystanders: [...new Set(bystanders)] }]
  })
}

export const killers = function* ({ journals, ledger }: Evidence): Iterable<string> {
  const kills = killsOf(ledger)
  for (const { bystanders, claims, runId } of kills) {
    if (claims.length > SwarmStore.suspectClaims && bystanders.length > 0)
      yield `${runId} still cut off ${bystanders.join(", ")} at its claim ${claims.length}`
    const [before, last] = claims.slice(-2)
    const [waited, owed] = [
      (last?.answeredAt ?? Infinity) - (before?.askedAt ?? 0),
      timing.leaseTtl * 2 ** (claims.length - 2)
    ]
    if (waited + 1 < owed)
      yield `${runId} had its claim ${claims.length} after ${Math.round(waited)} ms, and not ${owed}`
  }
  const hurt = new Set(kills.flatMap(({ bystanders }) => bystanders))
  for (const { events, order } of journals.filter((journal) => hurt.has(journal.order.runId))) {
    for (const { error, taskId } of ofType(events, "task.interrupted"))
      if (error._tag === "CrashLoop") yield `${taskId} of ${order.runId} was held as a CrashLoop`
  }
}

export const drills = function* ({ journals, ledger }: Evidence): Iterable<string> {
  for (const { late, name, spared } of only(ledger, "drill")) {
    for (const runId of late) yield `${runId} could not finish with ${name}`
    for (const { events, order } of journals.filter((journal) => spared.includes(journal.order.runId))) {
      const replays = ofType(events, "task.requeued").filter(({ reason }) => reason === "replay")
      for (const { taskId } of [...ofType(events, "task.interrupted"), ...replays])
        yield `${taskId} of ${order.runId} lost its work to ${name}`
    }
  }
}

/** A crash, a drain or a stale offer can each cause a claim that comes to nothing, but not this many in a row. */
const mostIdleClaims = 8

export const spins: RunCheck = function* ({ events }, entries) {
  const isWork = events.map(({ type }) => type !== "run.resumed" && type !== "run.suspended")
  const sequences = only(entries, "grant").map(({ sequence }) => sequence)
  for (const [index, from] of sequences.entries()) {
    const to = sequences[index + mostIdleClaims]
    if (to !== undefined && !isWork.slice(from, to).includes(true))
      return yield `it was claimed ${mostIdleClaims} times after event ${from}, and nothing came of it`
  }
}
