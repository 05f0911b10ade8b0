import type { RunEvent } from "@effect-swarm/core"
import * as Cron from "effect/Cron"
import * as Either from "effect/Either"
import type { Commit, EventOf, Expect } from "./Evidence.ts"
import type { Family } from "./Family.ts"
import type { Graph } from "./Graph.ts"

/** Under `catchUp: "none"`, a tick that is later than this was missed. */
const lateness = 60_000

/** The engine counts no more in one range. */
const mostCounted = 1000

/** Checks that a schedule's ticks are accounted for one after another, each by a run or by a reason that holds. */
export class Ticks {
  private terms: EventOf<"schedule.set"> | undefined
  /** It is read by another library than the engine's. Where that one can't, the journal's `nextAt` is believed. */
  private cron: Cron.Cron | undefined
  /** The earliest tick that has neither a run nor a reason. */
  private next: number | undefined
  private isPaused = false
  private firedAt = 0
  private now = 0
  private readonly graph: Graph
  private readonly family: Family
  private readonly expect: Expect

  constructor(graph: Graph, family: Family, expect: Expect) {
    this.graph = graph
    this.family = family
    this.expect = expect
  }

  private after(time: number, stated?: number) {
    return this.cron ? Cron.next(this.cron, time).getTime() : stated
  }

  private get isBusy() {
    return this.terms?.overlap === "skip" && this.family.children.size > 0
  }

  private set(event: EventOf<"schedule.set">) {
    const { cron, nextAt, timeZone, timestamp } = event
    const isKept =
      (this.terms?.cron === cron && this.terms.timeZone === timeZone) || (this.next ?? Infinity) <= timestamp
    this.terms = event
    this.cron = Either.getOrUndefined(Cron.parse(cron, timeZone))
    if (!isKept) this.next = this.after(timestamp, nextAt)
  }

  private account(at: number, lastAt: number, { nextAt, timestamp }: EventOf<"schedule.fired" | "schedule.skipped">) {
    this.expect(at === this.next, "ticks", `The tick at ${at} is on record, and the next is that at ${this.next}.`)
    this.expect(lastAt <= timestamp, "ticks", `The tick at ${lastAt} is on record before its time.`)
    this.next = this.after(lastAt, nextAt)
  }

  private fire(event: EventOf<"schedule.fired">) {
    const { at, manual, timestamp } = event
    this.firedAt = timestamp
    this.expect(!this.isBusy, "ticks", `${event.runId} overlaps the run before it.`)
    if (manual) return this.expect(this.graph.requested, "ticks", `Nobody asked for ${event.runId}.`)
    this.account(at, at, event)
    const { catchUp } = this.terms ?? {}
    const isMissed = (this.next ?? Infinity) <= timestamp || (catchUp === "none" && timestamp - at > lateness)
    this.expect(!this.isPaused && (catchUp === "all" || !isMissed), "ticks", `The tick at ${at} was to be skipped.`)
  }

  private skip(event: EventOf<"schedule.skipped">) {
    const { at, count, lastAt, reason, runId, timestamp } = event
    if (runId !== undefined)
      return this.expect(this.family.children.get(runId) === false, "ticks", `${runId} has both a run and a reason.`)
    this.account(at, lastAt, event)
    const { catchUp } = this.terms ?? {}
    const isMissed = (this.next ?? Infinity) <= timestamp || (catchUp === "none" && timestamp - lastAt > lateness)
    const holds = { overlap: this.isBusy, paused: this.isPaused, outage: catchUp !== "all" && isMissed, failed: false }
    this.expect(holds[reason], "ticks", `The ticks from ${at} were skipped for ${reason}, which does not hold.`)
    let ticks = 0
    for (
      let tick: number | undefined = at;
      tick !== undefined && tick <= lastAt && ticks <= mostCounted;
      tick = this.after(tick)
    )
      ticks++
    const isCounted = !this.cron || ticks >= mostCounted || ticks === count
    this.expect(isCounted, "ticks", `${count} ticks from ${at} are on record as skipped, and there were ${ticks}.`)
  }

  /** Comes before the family reads the event. */
  read(event: RunEvent): void {
    this.now = event.timestamp
    if (event.type === "schedule.set") this.set(event)
    if (event.type === "schedule.paused") this.isPaused = event.paused
    if (event.type === "schedule.fired") this.fire(event)
    if (event.type === "schedule.skipped") this.skip(event)
  }

  commit({ wakeAt }: Commit): void {
    const { next } = this
    if (next === undefined || this.isPaused || this.graph.cancelling) return
    const isCatchingUp = this.terms?.catchUp === "all" && this.isBusy && next <= this.firedAt
    this.expect(
      isCatchingUp || (wakeAt ?? Infinity) <= Math.max(next, this.now),
      "ticks",
      `The schedule will not wake for its tick at ${next}.`
    )
  }
}
