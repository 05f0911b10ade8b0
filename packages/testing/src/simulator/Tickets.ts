// What the store of permits was asked, and what it answered.
import type { PermitStore, RunRef } from "@effect-swarm/core"
import type { Violation } from "./checks/Evidence.ts"

export interface Ticket {
  readonly run: RunRef
  /** Those that have not been given back. */
  readonly keys: Set<string>
  readonly askedAt: number
  /** When it could start, or left its line. */
  waitedUntil?: number | undefined
  /** When it last gave something back. */
  releasedAt?: number | undefined
  /** When its permits run out, once it holds them. */
  expiresAt?: number | undefined
  /** Whether it has been given a slot. */
  isBooked?: boolean | undefined
  /** Whether it has stood in line for a call that could not be parked. */
  isInPlace?: boolean | undefined
}

export class Tickets {
  readonly all = new Map<string, Ticket>()
  /** Those whose permits ran out before they were given back. */
  readonly lapsed = new Set<Ticket>()
  readonly violations: Array<Violation> = []
  /** The most that any call has allowed at once, by key. */
  private readonly limits = new Map<string, number>()

  private take(
    at: number,
    operation: Extract<PermitStore.Operation, { _tag: "Take" }>,
    standing?: PermitStore.Standing
  ) {
    const { id, needs } = operation.ticket
    const ticket = this.all.get(id) ?? { run: operation.run, keys: new Set(), askedAt: at }
    this.all.set(id, ticket)
    for (const { concurrency = Infinity, key } of needs) {
      ticket.keys.add(key)
      this.limits.set(key, Math.max(concurrency, this.limits.get(key) ?? 0))
    }
    ticket.isBooked = standing?._tag !== "Waiting"
    ticket.isInPlace ||= operation.isUrgent && !ticket.isBooked
    if (standing?._tag === "Held") ticket.waitedUntil ??= at + standing.startsIn
  }

  note(
    at: number,
    operations: ReadonlyArray<PermitStore.Operation>,
    { standings }: PermitStore.Exchanged,
    uses: ReadonlyArray<PermitStore.KeyUse>
  ): void {
    for (const [index, operation] of operations.entries()) {
      if (operation._tag === "Take") this.take(at, operation, standings[index])
      const standing = standings[index]
      const ticket =
        operation._tag !== "HoldBack" && this.all.get("id" in operation ? operation.id : operation.ticket.id)
      if (!ticket) continue
      if (ticket.keys.size > 0 && at >= (ticket.expiresAt ?? Infinity)) this.lapsed.add(ticket)
      if ("lease" in operation && standing?._tag === "Held")
        ticket.expiresAt = at + standing.startsIn + operation.lease.ttl
      if (operation._tag !== "Release") continue
      if (ticket.keys.size > 0) ticket.releasedAt = at
      ticket.waitedUntil = Math.min(at, ticket.waitedUntil ?? at)
      if (operation.key === undefined) ticket.keys.clear()
      else ticket.keys.delete(operation.key)
    }
    for (const [key, limit] of this.limits) {
      const holders = uses.reduce((sum, use) => sum + (use.key === key ? use.holders : 0), 0)
      if (holders > limit)
        this.violations.push({ rule: "limit", at, message: `${key} has ${holders} holders, and allows ${limit}.` })
    }
  }
}
