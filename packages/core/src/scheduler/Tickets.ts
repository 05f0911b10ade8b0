// The tickets of one driver's attempts: taking them, keeping their permits alive, and seeing that each comes back.
import type { Clock } from "effect/Clock"
import * as Effect from "effect/Effect"
import type { Attempt } from "../domain/Attempt.ts"
import type { PermitMove, Reply } from "../domain/Command.ts"
import { isOwn, type Ticket } from "../domain/Permit.ts"
import { limitIn } from "../domain/RateLimit.ts"
import type { StoreError } from "../domain/RunErrors.ts"
import type { State } from "../machine/State.ts"
import { lead } from "../ports/PermitStore.ts"
import { type Permits, pollEvery } from "../services/Permits.ts"
import type { Background } from "./Background.ts"
import type { Batch } from "./Batch.ts"
import type { Job } from "./Job.ts"

/** A live attempt's ticket. Times are by the local clock. */
interface Entry {
  /** It has only the needs that have not been given back. */
  ticket: Ticket
  readonly attempt: Pick<Attempt, "start" | "taskId">
  readonly isUrgent: boolean
  /** Set once it has its permits. `until` counts from when its last good request was sent. */
  held?: { readonly slot: number; until: number; stopTimer: () => void }
}

const noStore: Reply = {
  _tag: "Refused",
  reason:
    "A rateLimit needs a PermitStore, and there is none. Every store's layer provides one, so pass that on beside its SwarmStore."
}

const isCounted = ({ needs }: Ticket) => needs.some(({ concurrency }) => concurrency !== undefined)

export class Tickets {
  /** Stops an attempt whose permit has run out. */
  onLost: (taskId: string) => void = () => {}
  private readonly live = new Map<string, Entry>()
  /** The ticket of each task that is parked or woken with one. */
  private readonly kept = new Map<string, string>()
  private isRenewing = false
  private isPolling = false
  private wasUsed = false

  constructor(
    private readonly job: Job,
    private readonly permits: Permits,
    private readonly clock: Clock,
    private readonly background: Background,
    private readonly offered: Map<string, number>
  ) {}

  private get now() {
    return this.clock.unsafeCurrentTimeMillis()
  }

  private get isInLine() {
    return [...this.live.values()].some(({ held }) => !held)
  }

  /** Comes once the journal is folded. */
  begin({ tasks }: State): void {
    for (const { id, ticket } of tasks.tickets.values())
      if (ticket && isOwn(this.job.run.uid, ticket)) this.kept.set(id, ticket.id)
    if (this.job.mode !== "apply") this.keepPolling()
  }

  private keepPolling() {
    if (this.isPolling || this.kept.size + this.live.size === 0) return
    this.isPolling = true
    this.background.after(pollEvery, () => {
      this.isPolling = false
      if (this.kept.size > 0 || this.isInLine) this.permits.poll()
      this.keepPolling()
    })
  }

  private keepRenewing() {
    if (this.isRenewing) return
    this.isRenewing = true
    this.background.after(this.job.lease.ttl / 3, () => {
      this.isRenewing = false
      for (const entry of this.live.values()) if (entry.held) this.background.fork(this.renew(entry))
    })
  }

  /** An outage is for the permit's own timer to judge. */
  private renew(entry: Entry) {
    const [{ lease }, sentAt] = [this.job, this.now]
    this.keepRenewing()
    const renewed = Effect.map(this.permits.perform({ _tag: "Renew", id: entry.ticket.id, lease }), ({ _tag }) => {
      if (_tag !== "Held") this.lose(entry)
      else if (entry.held) entry.held.until = Math.max(entry.held.until, sentAt + lease.ttl)
    })
    return Effect.ignore(renewed)
  }

  /** A rate has been kept once a call has started, so only a place among those at once can be lost. */
  private lose(entry: Entry) {
    if (this.live.get(entry.ticket.id) === entry && isCounted(entry.ticket)) this.onLost(entry.attempt.taskId)
  }

  private watch(entry: Entry): () => void {
    return this.background.after((entry.held?.until ?? 0) - this.now, () => {
      if (entry.held && entry.held.until > this.now) entry.held.stopTimer = this.watch(entry)
      else this.lose(entry)
    })
  }

  /** Takes the ticket, and waits out a slot that it has booked. It gives the key whose line it is in, if it is. */
  private ask(entry: Entry): Effect.Effect<string | undefined, StoreError> {
    return Effect.suspend(() => {
      // It may have been given back during the wait for its slot.
      if (this.live.get(entry.ticket.id) !== entry) return Effect.succeed("")
      const [{ lease, run }, { isUrgent, ticket }, sentAt] = [this.job, entry, this.now]
      this.offered.delete(ticket.id)
      return Effect.flatMap(this.permits.perform({ _tag: "Take", run, ticket, lease, isUrgent }), (standing) => {
        if (standing._tag === "Booked") return Effect.delay(this.ask(entry), standing.startsIn - lead)
        if (standing._tag !== "Held")
          return Effect.succeed(standing._tag === "Waiting" ? limitIn(standing.key).key : "")
        entry.held?.stopTimer()
        entry.held = { slot: this.now + standing.startsIn, until: sentAt + lease.ttl, stopTimer: () => {} }
        entry.held.stopTimer = this.watch(entry)
        this.keepRenewing()
        return Effect.succeed(undefined)
      })
    })
  }

  take(
    attempt: Attempt,
    { isUrgent, ticket }: Extract<PermitMove, { _tag: "Take" }>
  ): Effect.Effect<Reply, StoreError> {
    if (!this.permits.hasStore) return Effect.succeed(noStore)
    const entry = this.live.get(ticket.id) ?? { ticket, attempt, isUrgent }
    this.wasUsed = true
    this.live.set(ticket.id, entry)
    if (this.kept.get(attempt.taskId) === ticket.id) this.kept.delete(attempt.taskId)
    this.keepPolling()
    return Effect.map(this.ask(entry), (key) => (key === undefined ? { _tag: "Permitted" } : { _tag: "InLine", key }))
  }

  /** A handler may take a while to get back to the call that it was parked in, and its offer would not wait. */
  secure(attempt: Attempt): void {
    if (!attempt.ticket || attempt.awaitsPermit) return
    const { id, needs } = attempt.ticket
    this.background.fork(this.take(attempt, { _tag: "Take", ticket: { id, needs }, isUrgent: true }))
  }

  private untilSlot(entry: Entry) {
    return Effect.suspend(() => {
      const left = (entry.held?.slot ?? 0) - this.now
      return left > 0 ? Effect.sleep(left) : Effect.void
    })
  }

  /** Waits for the slot of an admitted call. One that is late for it takes another, or starts would bunch up. */
  pace(id: string | undefined): Effect.Effect<void, StoreError> {
    const entry = id === undefined ? undefined : this.live.get(id)
    if (!entry) return Effect.void
    return Effect.flatMap(this.untilSlot(entry), () => {
      const lateness = this.now - (entry.held?.slot ?? 0)
      if (entry.ticket.needs.every(({ tolerance = Infinity }) => lateness <= tolerance)) return Effect.void
      return Effect.flatMap(this.ask(entry), (key) =>
        key === undefined ? this.untilSlot(entry) : Effect.zipRight(this.stop(entry), Effect.never)
      )
    })
  }

  private stop({ attempt }: Entry) {
    return Effect.sync(() => this.onLost(attempt.taskId))
  }

  /** Comes before a call is sent. The process may have stalled past a permit's end, with no timer fired yet. */
  guard({ start }: Attempt): Effect.Effect<void> {
    for (const entry of this.live.values())
      if (entry.attempt.start === start && entry.held && entry.held.until <= this.now && isCounted(entry.ticket))
        return Effect.zipRight(this.stop(entry), Effect.never)
    return Effect.void
  }

  get isInUse(): boolean {
    return this.live.size > 0
  }

  private drop(id: string, rest?: Pick<Extract<PermitMove, { _tag: "Release" }>, "isUnused" | "tokens">) {
    this.live.get(id)?.held?.stopTimer()
    this.live.delete(id)
    this.offered.delete(id)
    this.wasUsed = true
    this.permits.post({ _tag: "Release", id, ...rest })
  }

  hear({ taskId }: Attempt, move: Exclude<PermitMove, { readonly _tag: "Take" }>): void {
    if (move._tag === "HoldBack") return this.permits.post(move)
    const { id, isUnused, keys, tokens } = move
    const entry = this.live.get(id)
    if (!entry) return void (this.kept.get(taskId) === id && this.kept.delete(taskId) && this.drop(id))
    const needs = entry.ticket.needs.filter(({ key }) => keys?.includes(key) === false)
    if (needs.length === 0) return this.drop(id, { isUnused, tokens })
    entry.ticket = { id, needs }
    for (const key of keys ?? []) this.permits.post({ _tag: "Release", id, key, isUnused, tokens })
  }

  /** Gives back what a durable batch has left with no owner. A ticket that the journal has must never be given back. */
  committed({ events, state: { tasks } }: Batch, dispatch: boolean): void {
    for (const [id, { attempt, held }] of this.live) {
      const { phase, ticket } = tasks.unfinished.get(attempt.taskId) ?? {}
      if (phase?.status === "running" && phase.start === attempt.start) continue
      if (held || ticket?.id !== id) this.drop(id)
      else if (this.live.delete(id)) this.keep(attempt.taskId, id)
    }
    for (const event of this.kept.size > 0 ? events : []) {
      const taskId = "taskId" in event ? event.taskId : undefined
      const id = taskId === undefined ? undefined : this.kept.get(taskId)
      if (taskId !== undefined && id !== undefined && !tasks.tickets.has(id) && this.kept.delete(taskId)) this.drop(id)
    }
    for (const [id, at] of this.offered) {
      if (this.live.has(id) || !this.offered.delete(id)) continue
      const status = tasks.tickets.get(id)?.phase.status
      if (status === undefined) this.drop(id)
      // It has no slot, and no attempt in line is about to park and give it one. A driver that is leaving keeps the offer for the next.
      else if (status === "pending" && dispatch && !this.isInLine) this.permits.post({ _tag: "Told", id, at, ttl: 0 })
    }
  }

  private keep(taskId: string, id: string) {
    const earlier = this.kept.get(taskId)
    if (earlier !== undefined) this.drop(earlier)
    this.kept.set(taskId, id)
  }

  /** Comes once the attempts have stopped. A ticket in line stays, as a commit whose outcome is unknown may have parked it. */
  close(): Effect.Effect<void> {
    for (const [id, { held }] of this.live) if (held) this.drop(id)
    return this.wasUsed ? this.permits.flush : Effect.void
  }
}
