import * as SortedSet from "./SortedSet.ts"
import type { Turn } from "./SwarmStore.ts"

/** What decides when a run is claimed. */
export interface Terms {
  readonly signature: string
  readonly scope: string
  readonly priority: number
  /** Its order within its scope and priority. */
  readonly readyAt: number
  readonly dueAt: number
  readonly isSuspect: boolean
}

/** The memory store's unsettled runs: those that are due in the order of claims, and the others by when they will be. */
export interface Claims<Run> {
  /** Adds the run, or moves it. */
  readonly set: (run: Run, terms: Terms) => void
  readonly remove: (run: Run) => void
  readonly signatures: () => ReadonlyArray<string>
  /** Takes runs out, until each is `set` again. */
  readonly take: (signatures: ReadonlyArray<string>, limit: number, turn: Turn, now: number) => ReadonlyArray<Run>
}

interface Place<Run> {
  readonly run: Run
  readonly serial: number
  readonly terms: Terms
  within: SortedSet.SortedSet<Place<Run>> | undefined
}

interface Lines<Run> {
  count: number
  readonly ordinary: SortedSet.SortedSet<Place<Run>>
  readonly suspects: SortedSet.SortedSet<Place<Run>>
}

const ascending = (a: number, b: number) => (a === b ? 0 : a - b)

const soonestFirst = <Run>(a: Place<Run>, b: Place<Run>) =>
  ascending(a.terms.dueAt, b.terms.dueAt) || a.serial - b.serial

const inClaimOrder = <Run>(a: Place<Run>, b: Place<Run>) =>
  SortedSet.byText(a.terms.scope, b.terms.scope) ||
  b.terms.priority - a.terms.priority ||
  ascending(a.terms.readyAt, b.terms.readyAt) ||
  a.serial - b.serial

const isSame = (a: Terms, b: Terms) =>
  a.dueAt === b.dueAt && a.readyAt === b.readyAt && a.signature === b.signature && a.isSuspect === b.isSuspect

const move = <Run>(place: Place<Run>, to: Place<Run>["within"]) => {
  place.within?.remove(place)
  place.within = to
  to?.add(place)
}

const firstPast = <Run>(lines: ReadonlyArray<Lines<Run>["ordinary"]>, after: string | undefined) =>
  lines
    .flatMap((line) => line.first(({ terms }) => after === undefined || terms.scope > after) ?? [])
    .toSorted(inClaimOrder)[0]

/** Goes round the scopes until the limit is reached, or all that are left are full. */
const inTurns = <Run>(lines: ReadonlyArray<Lines<Run>["ordinary"]>, limit: number, turn: Turn) => {
  const [taken, placed, full] = [new Array<Run>(), new Map(turn.placed), new Set<string>()]
  for (let { after } = turn; taken.length < limit;) {
    const place = firstPast(lines, after) ?? firstPast(lines, undefined)
    if (!place) break
    after = place.terms.scope
    const count = placed.get(after) ?? 0
    if (count < (turn.perScope ?? Infinity)) {
      placed.set(after, count + 1)
      move(place, undefined)
      taken.push(place.run)
      full.clear()
    } else if (full.has(after)) break
    else full.add(after)
  }
  return taken
}

export const make = <Run>(): Claims<Run> => {
  const places = new Map<Run, Place<Run>>()
  const bySignature = new Map<string, Lines<Run>>()
  const later = SortedSet.make(soonestFirst<Run>)
  let added = 0

  const linesOf = (signature: string) => {
    const known = bySignature.get(signature)
    if (known) return known
    const lines = { count: 0, ordinary: SortedSet.make(inClaimOrder<Run>), suspects: SortedSet.make(inClaimOrder<Run>) }
    bySignature.set(signature, lines)
    return lines
  }

  const leave = (place: Place<Run> | undefined) => {
    if (!place) return
    move(place, undefined)
    if (--linesOf(place.terms.signature).count === 0) bySignature.delete(place.terms.signature)
  }

  return {
    set: (run, terms) => {
      const old = places.get(run)
      if (old?.within && isSame(old.terms, terms)) return
      const place: Place<Run> = { run, terms, serial: old?.serial ?? added++, within: undefined }
      linesOf(terms.signature).count++
      leave(old)
      move(place, later)
      places.set(run, place)
    },

    remove: (run) => {
      leave(places.get(run))
      places.delete(run)
    },

    signatures: () => [...bySignature.keys()],

    take: (signatures, limit, turn, now) => {
      for (const place of later.leading(({ terms }) => terms.dueAt <= now))
        move(place, linesOf(place.terms.signature)[place.terms.isSuspect ? "suspects" : "ordinary"])
      const wanted = [...new Set(signatures)].flatMap((signature) => bySignature.get(signature) ?? [])
      const [ordinary, suspects] = [wanted.map((lines) => lines.ordinary), wanted.map((lines) => lines.suspects)]
      const alone = turn.suspects === "alone" ? inTurns(suspects, Math.min(limit, 1), turn) : []
      return alone.length > 0 ? alone : inTurns(turn.suspects ? ordinary : [...ordinary, ...suspects], limit, turn)
    }
  }
}
