// Invariant 12, from what handlers and models really did.
import type { Held, Recording, Span } from "../Recording.ts"
import { isGentle, type Scenario } from "../Scenario.ts"
import type { Expect, Violation } from "./Evidence.ts"

/** A permit that is held already may have its slot this many milliseconds ahead, and a refusal takes some to be known. */
const notice = 160

/** What a process had in flight as it stalled may overlap its successor's work. */
const hasStalled = ({ process, since }: Span, at: number) => process?.stops.some((stop) => since <= stop && stop <= at)

const isUnder = ({ within }: Span, key: string) => within.some((held) => held.key === key)

/** A call lends its permit to one nested call with the same key at a time, so only the innermost ones count. */
const checkHolders = (span: Span, live: ReadonlyArray<Span>, expect: Expect) => {
  for (const { concurrency = Infinity, key } of span.within) {
    const working = new Map<string | undefined, string>()
    const chains = live.map((each) => [each, each.within.filter((held) => held.key === key)] as const)
    for (const [{ runId, taskId }, chain] of chains) working.set(chain.at(-1)?.holder, `${taskId} of ${runId}`)
    for (const [, chain] of chains) for (const { holder } of chain.slice(0, -1)) working.delete(holder)
    working.delete(undefined)
    const message = `${[...working.values()].join(", ")} work under ${key} at once, which allows ${concurrency}.`
    expect(working.size <= concurrency, "limit", message)
  }
}

const checkRates = (span: Span, upTo: ReadonlyArray<Span>, expect: Expect) => {
  const inWindow = ({ per = 0 }: Held) => upTo.filter(({ from }) => from > span.from - per)
  if (span.request) {
    const { key, per, requests = Infinity } = span.request
    const { length } = inWindow(span.request).filter(({ request }) => request?.key === key)
    expect(length <= requests, "limit", `${length} requests under ${key} began in ${per} ms, which allow ${requests}.`)
  }
  for (const held of span.tokens ? span.within : []) {
    const { key, per, tokens: limit = Infinity } = held
    const spent = inWindow(held).flatMap((each) => (isUnder(each, key) && each.tokens) || [])
    const sum = spent.reduce((a, b) => a + b, 0)
    const message = `Calls under ${key} took ${sum} tokens in ${per} ms, which allow ${limit}.`
    expect(sum <= limit || spent.length === 1, "limit", message)
  }
}

const checkHoldBack = ({ from, request }: Span, upTo: ReadonlyArray<Span>, expect: Expect) => {
  for (const refused of upTo.filter((each) => each.isRefused && each.request?.key === request?.key)) {
    const [since, { key, retryAfter = 0 } = {}] = [from - refused.from, request]
    const message = `A request under ${key} began ${since} ms after one was told to wait for ${retryAfter}.`
    expect(since <= notice || since >= retryAfter, "hold-back", message)
  }
}

/** More milliseconds than a claim takes. */
const claimTime = 20

/**
 * A run that waited as another was claimed may have woken since. It then ends its step beside the places, and starts no
 * task. One that was held up in place by a limit goes on beside them.
 */
const hasPlace = ({ tickets }: Recording, { claim, from, runId, taskId }: Span, latestClaim: number) => {
  if (claim?.from === latestClaim || from < latestClaim - claimTime) return true
  const start = claim?.run.events.findLast(
    (event) => event.type === "task.started" && event.taskId === taskId && event.timestamp <= from
  )
  const wasHeldUp = [...tickets.all.values()].some(({ isInPlace, run }) => isInPlace && run.runId === runId)
  return (start?.timestamp ?? 0) > latestClaim + claimTime && !wasHeldUp
}

const checkPlaces = (
  recording: Recording,
  scenario: Scenario,
  span: Span,
  live: ReadonlyArray<Span>,
  expect: Expect
) => {
  const keeps = (name: "capacity" | "perScope", among: ReadonlyArray<Span>) => {
    const spans = among.filter(({ claim, process }) => claim && process === span.process)
    const latest = Math.max(...spans.map(({ claim }) => claim?.from ?? 0))
    const runs = new Set(spans.flatMap((each) => (hasPlace(recording, each, latest) ? each.runId : [])))
    const message = `A worker whose ${name} is ${scenario[name]} works on ${[...runs].join(", ")} at once.`
    expect(runs.size <= (scenario[name] ?? Infinity), "places", message)
  }
  keeps("capacity", live)
  keeps(
    "perScope",
    live.filter(({ scope }) => scope === span.scope)
  )
}

export const checkLimits = (recording: Recording, scenario: Scenario): Array<Violation> => {
  const { spans } = recording
  const violations: Array<Violation> = []
  for (const [index, span] of spans.entries()) {
    const { from: at, runId } = span
    const expect: Expect = (condition, rule, message) =>
      void (condition || violations.push({ rule, message, runId, at }))
    const upTo = spans.slice(0, index + 1)
    const live = upTo.filter((each) => (each === span || at < (each.to ?? Infinity)) && !hasStalled(each, at))
    checkHolders(span, live, expect)
    checkRates(span, upTo, expect)
    if (span.claim) checkPlaces(recording, scenario, span, live, expect)
    if (isGentle(scenario)) checkHoldBack(span, upTo, expect)
  }
  return violations
}
