// Checks the limits against what the handlers did, and against what the store promised.
import { groupBy } from "effect/Array"
import type { Evidence } from "./Evidence.ts"
import { type Entry, only } from "./Ledger.ts"
import { limitOf } from "./Limits.ts"
import { timing } from "./Workload.ts"

/** The store counts in whole milliseconds. */
const rounding = 2

interface Span {
  readonly runId: string
  readonly key: string
  readonly from: number
  readonly to: number
}

/** One key of a ticket, from the store's answer until its holder began to give it back. */
interface Permit extends Span {
  readonly token: string
  /** Its slot is no earlier. */
  readonly slot: number
  to: number
  /** It runs out no earlier. */
  deadline: number
  /** Another driver has asked for its ticket. */
  isContested: boolean
  isDenied: boolean
}

export const permitsOf = (ledger: ReadonlyArray<Entry>): Array<Permit> => {
  const all: Array<Permit> = []
  const tickets = new Map<string, { runId: string; keys: ReadonlyArray<string>; permits: Array<Permit> }>()
  for (const entry of ledger) {
    if (entry.kind === "take") {
      const permits = tickets.get(entry.id)?.permits.filter(({ to }) => to === Infinity) ?? []
      for (const permit of permits) permit.isContested ||= permit.token !== entry.token
      tickets.set(entry.id, { ...entry, permits })
    }
    const ticket = "id" in entry ? tickets.get(entry.id) : undefined
    if (!ticket) continue
    const open = ticket.permits.filter(({ to }) => to === Infinity)
    if (entry.kind === "release") {
      for (const permit of open) if (permit.key === (entry.key ?? permit.key)) permit.to = entry.at
      ticket.keys = ticket.keys.filter((key) => key !== (entry.key ?? key))
    } else if (entry.kind === "denied") {
      for (const permit of open)
        permit.isDenied ||= permit.token === entry.token && !permit.isContested && entry.answeredAt < permit.deadline
    } else if (entry.kind === "held") {
      const { answeredAt, askedAt, isRenewal, startsIn, token, ttl } = entry
      const slot = askedAt + startsIn - rounding
      // A ticket that is taken again may have lapsed in between.
      const own = open.filter((permit) => permit.token === token && (isRenewal || answeredAt < permit.deadline))
      for (const permit of own) permit.deadline = Math.max(permit.deadline, slot + ttl)
      if (isRenewal || own.length > 0) continue
      for (const permit of open) permit.to = askedAt
      const terms = { runId: ticket.runId, token, from: answeredAt, to: Infinity, slot, deadline: slot + ttl }
      ticket.permits = ticket.keys.map((key) => ({ ...terms, key, isContested: false, isDenied: false }))
      all.push(...ticket.permits)
    }
  }
  return all
}

const nameOf = ({ key, runId }: Pick<Span, "key" | "runId">) => `${key} ${runId}`

/** What the handlers did under a limit. Work whose process died never ends. */
const workOf = (ledger: ReadonlyArray<Entry>) => {
  const ends = new Map(only(ledger, "leave").map((leave) => [leave.id, leave]))
  return only(ledger, "enter").flatMap(({ at, id, key, pid, runId }) => {
    const { at: to = Infinity, isCutOff = true } = ends.get(id) ?? {}
    return key === undefined ? [] : [{ runId, key, pid, from: at, to, isCutOff }]
  })
}

const byKey = (spans: ReadonlyArray<Span>) =>
  Object.entries(groupBy(spans, ({ key }) => key)).map(([key, own]) => ({
    ...limitOf(key),
    key,
    spans: own.toSorted((a, b) => a.from - b.from)
  }))

const runsOf = (spans: ReadonlyArray<Span>) => spans.map(({ runId }) => runId).join(", ")

const crowds = function* (all: ReadonlyArray<Span>, what: string) {
  for (const { concurrency = Infinity, key, spans } of byKey(all.filter(({ from, to }) => from < to))) {
    let live: Array<Span> = []
    for (const span of spans) {
      live = [...live.filter(({ to }) => to > span.from), span]
      if (live.length > concurrency) yield `${key} had ${live.length} ${what} at ${span.from}: ${runsOf(live)}`
    }
  }
}

/**
 * Work in flight may overlap a successor's once its permit or its run's lease has run out, so it counts only until then. A runner holds no
 * permit itself, and its work doesn't count if it was cut off, or stalled for so long that its driver gave up on it.
 */
export const holders = function* ({ ledger }: Evidence): Iterable<string> {
  const permits = permitsOf(ledger)
  const promised = permits.map((permit) => ({ ...permit, to: Math.min(permit.to, permit.deadline) }))
  yield* crowds(promised, "permits")
  const byRun = groupBy(permits, nameOf)
  const runners = new Set(only(ledger, "process").flatMap(({ pid, role }) => (role === "runner" ? [pid] : [])))
  const grants = groupBy(only(ledger, "grant"), ({ runId }) => runId)
  const endOf = ({ deadline, from, runId, token }: Permit) =>
    Math.min(
      deadline,
      ...(grants[runId] ?? []).flatMap((it) => (it.token !== token && it.answeredAt > from ? [it.answeredAt] : []))
    )
  const live = workOf(ledger).flatMap((work) => {
    const { from, isCutOff, pid, to } = work
    if (runners.has(pid) && (isCutOff || to - from > timing.leaseTtl)) return []
    // It has one of these, or none at all.
    const deadlines = (byRun[nameOf(work)] ?? []).flatMap((it) => (it.from <= from && from < it.to ? [endOf(it)] : []))
    const ahead = deadlines.filter((deadline) => deadline > from)
    return deadlines.length > 0 && ahead.length === 0 ? [] : [{ ...work, to: Math.min(to, ...ahead) }]
  })
  yield* crowds(live, "at work")
}

/** A process may be held up between its slot and its start, so a start counts as being anywhere between the two. */
export const rates = function* ({ ledger }: Evidence): Iterable<string> {
  const permits = groupBy(permitsOf(ledger), nameOf)
  const starts = Object.entries(groupBy(workOf(ledger), nameOf)).flatMap(([name, works]) => {
    // In the store, a limit's rate has a key of its own.
    const slots = (permits[`rate:${name}`] ?? []).map(({ slot }) => slot).toSorted((a, b) => a - b)
    return works.map((work, index) => ({ ...work, from: Math.min(work.from, slots[index] ?? Infinity), to: work.from }))
  })
  for (const { key, per = 0, requests = Infinity, spans } of byKey(starts)) {
    for (const first of per > 0 ? spans : []) {
      const within = spans.filter(({ from, to }) => from >= first.from && to < first.from + per)
      if (within.length > requests) yield `${key} had ${within.length} starts from ${first.from}: ${runsOf(within)}`
    }
  }
}

export const lost = ({ ledger }: Evidence): Array<string> =>
  permitsOf(ledger).flatMap(({ isDenied, key, runId }) =>
    isDenied ? [`${runId}: its permit for ${key} was gone before its time`] : []
  )

/** A permit that is never given back runs out, so only a run that lost no driver can show that. */
export const leftovers = function* ({ keys, ledger, queues }: Evidence): Iterable<string> {
  for (const use of keys) yield `${use.key} still has ${use.holders} holders and ${use.waiters} waiters`
  for (const use of queues) yield `the queue ${use.key} still has ${use.admitted + use.waiting} runs`
  const spared = new Set(only(ledger, "drill").flatMap((drill) => drill.spared))
  for (const { key, runId, to } of permitsOf(ledger))
    if (spared.has(runId) && to === Infinity) yield `${runId} never gave ${key} back`
}
