import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { RunRef } from "../domain/Run.ts"
import * as Rates from "./MemoryRates.ts"
import {
  horizon,
  type KeyUse,
  lead,
  mostAtOnce,
  type Need,
  type Operation,
  type PermitStore,
  type Standing
} from "./PermitStore.ts"
import * as SortedSet from "./SortedSet.ts"
import type { Lease } from "./SwarmStore.ts"

interface Entry {
  readonly id: string
  readonly run: RunRef
  /** Its place in any line. */
  readonly serial: number
  needs: ReadonlyArray<Need>
  lease: Lease
  /** A lapsed ticket has nothing, and stays only until its run has been told. */
  state: "waiting" | "offered" | "held" | "lapsed"
  /** The key in whose line it waits. */
  line: string
  slot: number
  expiresAt: number
  /** The `at` of its latest `Offer`, and whether that has reached its run. */
  offeredAt: number
  isTold: boolean
}

interface Key {
  readonly name: string
  readonly rate: Rates.Rate
  readonly line: SortedSet.SortedSet<Entry>
  /** The tickets that are offered it, or hold it. */
  readonly holders: Set<Entry>
  /** The scope that was served last. */
  turn: string | undefined
  /** When time alone next calls for a look at it. */
  lookAt: number
}

const { byText } = SortedSet

const none: Standing = { _tag: "None" }

export const make = (): PermitStore => {
  const tickets = new Map<string, Entry>()
  const keys = new Map<string, Key>()
  const expiries = SortedSet.make<Entry>((a, b) => a.expiresAt - b.expiresAt || a.serial - b.serial)
  const looks = SortedSet.make<Key>((a, b) => a.lookAt - b.lookAt || byText(a.name, b.name))
  /** These three are one exchange's: its time, the keys that it has yet to look at, and the tickets whose runs to wake. */
  let now = 0
  const changed = new Set<Key>()
  const woken = new Set<Entry>()
  let serial = 0

  const keyOf = (name: string) => {
    const known = keys.get(name)
    if (known) return known
    const line = SortedSet.make<Entry>((a, b) => byText(a.run.scope, b.run.scope) || a.serial - b.serial)
    const key: Key = { name, rate: new Rates.Rate(), line, holders: new Set(), turn: undefined, lookAt: Infinity }
    keys.set(name, key)
    return key
  }

  const change = (name: string) => {
    changed.add(keyOf(name))
    return keyOf(name)
  }

  const setExpiry = (entry: Entry, at: number) => {
    if (entry.expiresAt < Infinity) expiries.remove(entry)
    entry.expiresAt = at
    if (at < Infinity) expiries.add(entry)
  }

  const extend = (entry: Entry) => setExpiry(entry, Math.max(now, Math.ceil(entry.slot)) + entry.lease.ttl)

  const lineUp = (entry: Entry, line: string) => {
    Object.assign(entry, { state: "waiting", line })
    setExpiry(entry, Infinity)
    woken.delete(entry)
    change(line).line.add(entry)
  }

  const wake = (entry: Entry, state: "offered" | "lapsed") => {
    Object.assign(entry, { state, offeredAt: now, isTold: false })
    extend(entry)
    woken.add(entry)
  }

  const book = (entry: Entry) => {
    entry.slot = Math.max(now, ...entry.needs.map((need) => Rates.earliest(keyOf(need.key).rate, need, now)))
    for (const need of entry.needs) {
      const key = change(need.key)
      Rates.book(key.rate, need, entry.slot, now)
      key.holders.add(entry)
    }
  }

  /** Takes permits from a ticket that is offered them or holds them. */
  const strip = (entry: Entry, needs: ReadonlyArray<Need>, isUnused: boolean) => {
    for (const need of needs) {
      const key = change(need.key)
      key.holders.delete(entry)
      if (isUnused) Rates.unbook(key.rate, need, entry.slot)
    }
  }

  const remove = (entry: Entry) => {
    setExpiry(entry, Infinity)
    woken.delete(entry)
    tickets.delete(entry.id)
  }

  /** When a need can be offered, or `Infinity` until a holder has left. */
  const roomAt = (need: Need) => {
    const key = keys.get(need.key)
    if (!key) return now
    return key.holders.size >= (need.concurrency ?? Infinity) ? Infinity : Rates.earliest(key.rate, need, now) - horizon
  }

  /** The first in line of the next scope. */
  const nextIn = ({ line, turn }: Key) =>
    line.first(({ run }) => turn === undefined || run.scope > turn) ?? line.first(() => true)

  /** Offers a key to its line, and gives the time of the next look. Whoever lacks another key goes to that one's line. */
  const serve = (key: Key) => {
    for (let steps = 0, entry; (entry = nextIn(key)); steps++) {
      const at = roomAt(entry.needs.find((need) => need.key === key.name) ?? { key: key.name })
      if (at > now || steps === mostAtOnce) return Math.max(at, now)
      key.turn = entry.run.scope
      key.line.remove(entry)
      const lacking = entry.needs.find((need) => roomAt(need) > now)
      if (lacking) lineUp(entry, lacking.key)
      else void (book(entry), wake(entry, "offered"))
    }
    return key.holders.size > 0 ? Infinity : Rates.idleAt(key.rate)
  }

  const serveChanged = () => {
    for (const key of changed) {
      const lookAt = serve(key)
      changed.delete(key)
      if (key.lookAt < Infinity) looks.remove(key)
      key.lookAt = lookAt
      if (key.line.size() + key.holders.size === 0 && lookAt <= now) keys.delete(key.name)
      else if (lookAt < Infinity) looks.add(key)
    }
  }

  const lapse = (entry: Entry) => {
    if (entry.state !== "lapsed") strip(entry, entry.needs, entry.state === "offered")
    if (entry.isTold) remove(entry)
    else wake(entry, "lapsed")
  }

  const sweep = () => {
    for (const entry of expiries.leading(({ expiresAt }) => expiresAt <= now, mostAtOnce)) lapse(entry)
    for (const key of looks.leading(({ lookAt }) => lookAt <= now, mostAtOnce)) changed.add(key)
    serveChanged()
  }

  /** A ticket that the sweep had no room for lapses as it is named. */
  const find = (id: string) => {
    const entry = tickets.get(id)
    if (entry && entry.expiresAt <= now) lapse(entry)
    return tickets.get(id)
  }

  const enter = ({ lease, run, ticket: { id, needs } }: Extract<Operation, { readonly _tag: "Take" }>) => {
    const rest = { state: "waiting", line: "", slot: 0, expiresAt: Infinity, offeredAt: 0, isTold: false } as const
    const entry: Entry = { id, run, serial: ++serial, needs, lease, ...rest }
    tickets.set(id, entry)
    lineUp(entry, (needs.find(({ key }) => keys.get(key)?.line.size()) ?? needs[0])?.key ?? "")
    return entry
  }

  const startsIn = ({ slot }: Entry) => Math.max(0, Math.ceil(slot - now))

  const take = (operation: Extract<Operation, { readonly _tag: "Take" }>): Standing => {
    const known = find(operation.ticket.id)
    if (known?.state === "lapsed") remove(known)
    const entry = tickets.get(operation.ticket.id) ?? enter(operation)
    entry.lease = operation.lease
    serveChanged()
    if (entry.state === "waiting") return { _tag: "Waiting", key: entry.line }
    woken.delete(entry)
    // Late starts would bunch up. One that is booked again is held at once, as it could be late for ever.
    const isLate = entry.needs.some(({ tolerance = Infinity }) => now > entry.slot + tolerance)
    if (isLate) void (strip(entry, entry.needs, true), book(entry))
    if (isLate || entry.slot <= now + lead) Object.assign(entry, { state: "held", isTold: false })
    extend(entry)
    return { _tag: entry.state === "held" ? "Held" : "Booked", startsIn: startsIn(entry) }
  }

  const release = (entry: Entry, { isUnused, key, tokens }: Extract<Operation, { readonly _tag: "Release" }>) => {
    const isHeld = entry.state === "held"
    const needs = entry.needs.filter((need) => !isHeld || need.key === (key ?? need.key))
    if (entry.state === "waiting") change(entry.line).line.remove(entry)
    else if (entry.state !== "lapsed") strip(entry, needs, !isHeld || isUnused === true)
    if (isHeld && !isUnused && tokens !== undefined)
      for (const need of needs) Rates.spend(keyOf(need.key).rate, need, entry.slot, tokens - (need.tokens?.amount ?? 0))
    entry.needs = entry.needs.filter((need) => !needs.includes(need))
    if (entry.needs.length === 0) remove(entry)
  }

  const holdBack = (key: Key, millis: number) => {
    if (!Rates.holdBack(key.rate, millis, now)) return
    const offered = [...key.holders].filter(({ state }) => state === "offered")
    // Slots come back only from the latest on.
    for (const entry of offered.toSorted((a, b) => b.slot - a.slot || b.serial - a.serial)) {
      strip(entry, entry.needs, true)
      lineUp(entry, key.name)
    }
  }

  const perform = (operation: Operation): Standing => {
    if (operation._tag === "Take") return take(operation)
    if (operation._tag === "HoldBack") return (holdBack(change(operation.key), operation.millis), none)
    const entry = find(operation.id)
    if (!entry) return none
    if (operation._tag === "Release") release(entry, operation)
    else if (operation._tag === "Told") {
      if (entry.offeredAt !== operation.at) return none
      if (entry.state === "lapsed") remove(entry)
      else if (entry.state === "offered") entry.isTold = true
    } else if (entry.state === "held" && entry.lease.token === operation.lease.token) {
      entry.lease = operation.lease
      extend(entry)
      return { _tag: "Held", startsIn: startsIn(entry) }
    }
    return none
  }

  const usesOf = ({ holders, line, name, rate }: Key, time: number) => {
    const uses = new Map<string, KeyUse>()
    const heldBackFor = Math.max(0, Math.ceil(rate.heldUntil - time))
    const count = ({ run: { scope } }: Entry, field: "holders" | "waiters") => {
      const use = uses.get(scope) ?? { key: name, scope, holders: 0, waiters: 0, heldBackFor }
      uses.set(scope, { ...use, [field]: use[field] + 1 })
    }
    for (const entry of holders) if (entry.expiresAt > time) count(entry, "holders")
    for (const entry of line.ascending()) count(entry, "waiters")
    return [...uses.values()]
  }

  return {
    exchange: (operations) =>
      Effect.map(Clock.currentTimeMillis, (time) => {
        now = Math.floor(time)
        sweep()
        const standings = operations.map((operation) => {
          const standing = perform(operation)
          serveChanged()
          return standing
        })
        const offers = Array.from(woken, ({ id, offeredAt, run }) => ({ run, id, at: offeredAt }))
        woken.clear()
        return { standings, offers }
      }),

    keys: (scopes) =>
      Effect.map(Clock.currentTimeMillis, (time) =>
        [...keys.values()].flatMap((key) => usesOf(key, time)).filter(({ scope }) => scopes?.includes(scope) ?? true)
      )
  }
}
