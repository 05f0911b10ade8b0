// Checks steps, waits, children and ticks against what the handlers wrote in the ledger.
import { groupBy } from "effect/Array"
import { payments } from "./Errands.ts"
import { type Evidence, ofType, type RunCheck } from "./Evidence.ts"
import { effectsOf, only } from "./Ledger.ts"

const nameOf = ({ name, taskId }: { readonly name: string; readonly taskId: string }) => `${name} of ${taskId}`

export const steps: RunCheck = function* ({ events }, entries) {
  const effects = only(entries, "effect").filter(({ result }) => result !== undefined)
  const starts = groupBy(ofType(events, "step.started"), nameOf)
  const runs = groupBy(effects, ({ action, taskId }) => nameOf({ name: action, taskId }))
  for (const [name, { length }] of Object.entries(runs))
    if (length > (starts[name]?.length ?? 0)) yield `${name} ran ${length} times, with fewer starts`
  const results = effectsOf(entries).map(({ result }) => result)
  for (const finish of ofType(events, "step.finished"))
    if (!results.some((result) => result === finish.body)) yield `${nameOf(finish)} has a result that no run of it gave`
  for (const [name, sights] of Object.entries(groupBy(only(entries, "saw"), nameOf))) {
    const values = new Set(sights.map(({ value }) => value))
    if (values.size > 1) yield `passes saw different things for ${name}: ${[...values].join(", ")}`
  }
}

export const waits: RunCheck = function* ({ events }, entries) {
  const sleeps = groupBy(only(entries, "sleep"), nameOf)
  // One process sets a timer, and another may end it.
  const doubt = 2 * Math.max(0, ...[...only(entries, "grant"), ...only(entries, "ack")].map((it) => it.doubt))
  for (const wake of only(entries, "wake")) {
    const early = Math.min(...(sleeps[nameOf(wake)] ?? []).map(({ until }) => until)) - wake.at
    if (early > doubt) yield `${nameOf(wake)} woke ${early} ms early`
  }
  for (const sight of only(entries, "saw"))
    if (payments.includes(sight.name) && sight.value !== sight.name) yield `${nameOf(sight)} received ${sight.value}`
  for (const [value, { length }] of Object.entries(groupBy(ofType(events, "value.sent"), ({ body }) => String(body))))
    if (length > 1) yield `${value} is stored ${length} times`
}

export const children = function* ({ journals, ledger }: Evidence): Iterable<string> {
  const sights = only(ledger, "saw")
  const requests = journals.flatMap(({ events, order }) =>
    ofType(events, "child.requested", "schedule.fired").map((event) => ({ event, parentId: order.runId }))
  )
  const stored = journals.flatMap(({ events, order: { runId }, status }) =>
    ofType(events, "run.started").flatMap(({ parent }) => (parent ? [{ runId, status, parentId: parent.runId }] : []))
  )
  for (const { parentId, runId } of stored)
    if (!requests.some((it) => it.parentId === parentId && it.event.runId === runId)) yield `nobody asked for ${runId}`
  for (const { event, parentId } of requests) {
    const { runId } = event
    const child = stored.find((it) => it.runId === runId)
    const own = sights.filter((it) =>
      event.type === "schedule.fired"
        ? it.name === "tick" && it.value === event.at
        : it.name === "child" && it.runId === parentId
    )
    const isRight = ({ runId: seer, value }: (typeof own)[number]) =>
      event.type === "schedule.fired" ? seer === runId : value === `${runId} ${child?.status}`
    if (!child) yield `${runId} was asked for, and never stored`
    else if (own.length === 0 || !own.every(isRight)) yield `what handlers saw of ${runId} is not that one run`
  }
}
