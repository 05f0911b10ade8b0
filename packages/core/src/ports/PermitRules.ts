// Who gets a permit, and when. A store that can read its tables without waiting runs these within its own transaction.
import type { Need } from "../domain/Permit.ts"
import type { Exchanged, KeyUse, Offer, Operation, Standing } from "./PermitOperations.ts"
import * as Rates from "./PermitRates.ts"
import type { StoredKey, StoredTicket, Tables } from "./PermitTables.ts"

/** How many milliseconds ahead a slot is offered, so that no rate goes unused between two polls. */
export const horizon = 1000

/** How many milliseconds ahead of its slot a permit can be held, so that its call is journaled in time. */
export const lead = 100

/** The most tickets that one look at a line offers to or sends on, and the most lines and lapses that a poll sees to. */
export const mostAtOnce = 100

/** How much lower an urgent ticket's `serial` is. */
export const headStart = 2 ** 48

/** A `PermitStore`'s calls at one moment. */
export interface Rules {
  readonly exchange: (operations: ReadonlyArray<Operation>) => Exchanged
  readonly keys: (scopes?: ReadonlyArray<string>) => ReadonlyArray<KeyUse>
  /** Removes a ticket, and leaves the offers that follow to the next exchange. */
  readonly withdraw: (ticket: StoredTicket) => void
}

/** One call's work on the tables. */
interface Round {
  readonly tables: Tables
  readonly now: number
  /** The keys that it has yet to look at and store, by their digests. */
  readonly changed: Map<string, StoredKey>
  /** By their tickets' ids. */
  readonly offers: Map<string, Offer>
}

type Of<Tag extends Operation["_tag"]> = Extract<Operation, { readonly _tag: Tag }>

const none: Standing = { _tag: "None" }

const hasPermits = ({ state }: StoredTicket) => state === "offered" || state === "held"

const keyOf = ({ changed, tables }: Round, name: string): StoredKey => {
  const digest = tables.digest(name)
  return changed.get(digest) ?? tables.key(digest) ?? { digest, rate: Rates.make(), holders: 0 }
}

const change = (round: Round, name: string) => {
  const key = keyOf(round, name)
  round.changed.set(key.digest, key)
  return key
}

/** Stores a ticket that doesn't wait, for another lease. */
const extend = ({ now, tables }: Round, ticket: StoredTicket) => {
  const extended = { ...ticket, expiresAt: Math.max(now, Math.ceil(ticket.slot)) + ticket.lease.ttl }
  tables.putTicket(extended)
  return extended
}

const lineUp = (round: Round, ticket: StoredTicket, line: string) => {
  round.tables.putTicket({ ...ticket, state: "waiting", line, expiresAt: null })
  round.offers.delete(ticket.id)
  change(round, line)
}

const wake = (round: Round, ticket: StoredTicket, state: "offered" | "lapsed") => {
  round.offers.set(ticket.id, { run: ticket.run, id: ticket.id, at: round.now })
  return extend(round, { ...ticket, state, offeredAt: round.now, isTold: false })
}

const remove = ({ offers, tables }: Round, ticket: StoredTicket) => {
  offers.delete(ticket.id)
  tables.removeTicket(ticket)
}

/** Gives the ticket with its slot. */
const book = (round: Round, ticket: StoredTicket) => {
  const { now } = round
  const wanted = ticket.needs.map((need) => ({ need, key: change(round, need.key) }))
  const slot = Math.max(now, ...wanted.map(({ key, need }) => Rates.earliest(key.rate, need, now)))
  for (const { key, need } of wanted) {
    Rates.book(key.rate, need, slot, now)
    key.holders++
  }
  return { ...ticket, slot }
}

/** Takes permits from a ticket that is offered them or holds them. */
const strip = (round: Round, { needs, slot }: StoredTicket, isUnused: boolean) => {
  for (const need of needs) {
    const key = change(round, need.key)
    key.holders--
    if (isUnused) Rates.unbook(key.rate, need, slot)
  }
}

/** When a need can be offered, or `Infinity` until a holder has left. */
const roomAt = (round: Round, need: Need) => {
  const { holders, rate } = keyOf(round, need.key)
  return holders >= (need.concurrency ?? Infinity) ? Infinity : Rates.earliest(rate, need, round.now) - horizon
}

const nextIn = ({ tables }: Round, { digest, turn }: StoredKey) =>
  tables.firstWaiting(digest, turn) ?? tables.firstWaiting(digest)

/** Offers a key to its line, and gives the time of the next look if any wait. Whoever lacks another key goes to that one's line. */
const serve = (round: Round, key: StoredKey) => {
  const { now, tables } = round
  for (let steps = 0, ticket; (ticket = nextIn(round, key)); steps++) {
    const { line, needs, run } = ticket
    const at = roomAt(round, needs.find((need) => need.key === line) ?? { key: line })
    if (at > now || steps === mostAtOnce) return Math.max(at, now)
    key.turn = tables.digest(run.scope)
    const lacking = needs.find((need) => roomAt(round, need) > now)
    if (lacking) lineUp(round, ticket, lacking.key)
    else wake(round, book(round, ticket), "offered")
  }
  return undefined
}

const serveChanged = (round: Round) => {
  const { changed, now, tables } = round
  for (const key of changed.values()) {
    const lookAt = serve(round, key)
    changed.delete(key.digest)
    const idleAt = key.holders > 0 ? Infinity : Rates.idleAt(key.rate)
    if (lookAt === undefined && idleAt <= now) tables.removeKey(key)
    else tables.putKey(key, lookAt ?? idleAt)
  }
}

/** Gives what is left of the ticket. */
const lapse = (round: Round, ticket: StoredTicket) => {
  if (hasPermits(ticket)) strip(round, ticket, ticket.state === "offered")
  return ticket.isTold ? void remove(round, ticket) : wake(round, ticket, "lapsed")
}

const sweep = (round: Round) => {
  const { changed, now, tables } = round
  for (const ticket of tables.expired(now, mostAtOnce)) lapse(round, ticket)
  for (const key of tables.dueKeys(now, mostAtOnce)) if (!changed.has(key.digest)) changed.set(key.digest, key)
  serveChanged(round)
}

/** A ticket that the sweep had no room for lapses as it is named. */
const find = (round: Round, id: string) => {
  const ticket = round.tables.ticket(id)
  return ticket && (ticket.expiresAt ?? Infinity) <= round.now ? lapse(round, ticket) : ticket
}

const enter = (round: Round, { isUrgent, lease, run, ticket: { id, needs } }: Of<"Take">) => {
  const { digest, firstWaiting, nextSerial } = round.tables
  const line = (needs.find(({ key }) => firstWaiting(digest(key))) ?? needs[0])?.key ?? ""
  const rest = { state: "waiting", line, slot: 0, expiresAt: null, offeredAt: 0, isTold: false } as const
  lineUp(round, { id, run, serial: nextSerial() - (isUrgent ? headStart : 0), needs, lease, ...rest }, line)
}

const standingOf = ({ now }: Round, { slot, state }: StoredTicket): Standing => ({
  _tag: state === "held" ? "Held" : "Booked",
  startsIn: Math.max(0, Math.ceil(slot - now))
})

const takeUp = (round: Round, offered: StoredTicket) => {
  round.offers.delete(offered.id)
  // Late starts would bunch up. One that is booked again is held at once, as it could be late for ever.
  const isLate = offered.needs.some(({ tolerance }) => round.now > offered.slot + (tolerance ?? Infinity))
  if (isLate) strip(round, offered, true)
  const ticket = isLate ? book(round, offered) : offered
  const isHeld = isLate || ticket.slot <= round.now + lead
  return standingOf(round, extend(round, isHeld ? { ...ticket, state: "held", isTold: false } : ticket))
}

const take = (round: Round, operation: Of<"Take">): Standing => {
  const [{ lease }, { id }] = [operation, operation.ticket]
  const known = find(round, id)
  if (known?.state === "lapsed") remove(round, known)
  if (!known || known.state === "lapsed") enter(round, operation)
  else if (known.state === "waiting") round.tables.putTicket({ ...known, lease })
  serveChanged(round)
  const ticket = round.tables.ticket(id)
  if (!ticket) return none
  return ticket.state === "waiting" ? { _tag: "Waiting", key: ticket.line } : takeUp(round, { ...ticket, lease })
}

const release = (round: Round, ticket: StoredTicket, { isUnused, key, tokens }: Omit<Of<"Release">, "_tag" | "id">) => {
  const isHeld = ticket.state === "held"
  const kept = ticket.needs.filter((need) => isHeld && need.key !== (key ?? need.key))
  const needs = ticket.needs.filter((need) => !kept.includes(need))
  if (ticket.state === "waiting") change(round, ticket.line)
  if (hasPermits(ticket)) strip(round, { ...ticket, needs }, !isHeld || isUnused === true)
  if (isHeld && !isUnused && tokens !== undefined) {
    for (const need of needs)
      Rates.spend(change(round, need.key).rate, need, ticket.slot, tokens - (need.tokens?.amount ?? 0))
  }
  if (kept.length === 0) remove(round, ticket)
  else round.tables.putTicket({ ...ticket, needs: kept })
}

const holdBack = (round: Round, { key, millis }: Of<"HoldBack">) => {
  if (!Rates.holdBack(change(round, key).rate, millis, round.now)) return
  const offered = [...round.tables.expiring()].filter(
    ({ needs, state }) => state === "offered" && needs.some((need) => need.key === key)
  )
  // Slots come back only from the latest on.
  for (const ticket of offered.toSorted((a, b) => b.slot - a.slot || b.serial - a.serial)) {
    strip(round, ticket, true)
    lineUp(round, ticket, key)
  }
}

const shorten = (round: Round, ticket: StoredTicket, ttl: number) => {
  const expiresAt = Math.min(ticket.expiresAt ?? Infinity, Math.max(round.now, Math.ceil(ticket.slot)) + ttl)
  const told = { ...ticket, isTold: true, expiresAt }
  if (expiresAt <= round.now) lapse(round, told)
  else round.tables.putTicket(told)
}

const perform = (round: Round, operation: Operation): Standing => {
  if (operation._tag === "Take") return take(round, operation)
  if (operation._tag === "HoldBack") return (holdBack(round, operation), none)
  const ticket = find(round, operation.id)
  if (!ticket) return none
  if (operation._tag === "Release") release(round, ticket, operation)
  else if (operation._tag === "Told") {
    if (ticket.offeredAt !== operation.at) return none
    if (ticket.state === "lapsed") remove(round, ticket)
    else if (ticket.state === "offered") shorten(round, ticket, operation.ttl)
  } else if (ticket.state === "held" && ticket.lease.token === operation.lease.token) {
    return standingOf(round, extend(round, { ...ticket, lease: operation.lease }))
  }
  return none
}

const usesOf = (round: Round, scopes: ReadonlyArray<string> | undefined) => {
  const [{ now, tables }, wanted, uses] = [round, scopes && new Set(scopes), new Map<string, KeyUse>()]
  const add = (key: string, scope: string, field: "holders" | "waiters", count: number) => {
    if (wanted?.has(scope) === false) return
    const name = JSON.stringify([key, scope])
    const heldBackFor = () => Math.max(0, Math.ceil(keyOf(round, key).rate.heldUntil - now))
    const use = uses.get(name) ?? { key, scope, holders: 0, waiters: 0, heldBackFor: heldBackFor() }
    uses.set(name, { ...use, [field]: use[field] + count })
  }
  for (const ticket of tables.expiring()) {
    if (!hasPermits(ticket) || (ticket.expiresAt ?? 0) <= now) continue
    for (const { key } of ticket.needs) add(key, ticket.run.scope, "holders", 1)
  }
  for (const { count, line, scope } of tables.waiting()) add(line, scope, "waiters", count)
  return [...uses.values()]
}

/** The rules of permits over some tables, at one time of the store's clock. */
export const make = (tables: Tables, time: number): Rules => {
  const newRound = (): Round => ({ tables, now: Math.floor(time), changed: new Map(), offers: new Map() })
  return {
    exchange: (operations) => {
      const round = newRound()
      sweep(round)
      const standings = operations.map((operation) => {
        const standing = perform(round, operation)
        serveChanged(round)
        return standing
      })
      return { standings, offers: [...round.offers.values()] }
    },

    keys: (scopes) => usesOf(newRound(), scopes),

    withdraw: (ticket) => {
      const round = newRound()
      release(round, ticket, {})
      for (const key of round.changed.values()) tables.putKey(key, round.now)
    }
  }
}
