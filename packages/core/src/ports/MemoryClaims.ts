import * as SortedSet from "./SortedSet.ts"
import type { Turn } from "./SwarmStore.ts"
import * as Turns from "./Turns.ts"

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

const lineIn = <Run>(lines: Lines<Run>, isSuspect: boolean) => (isSuspect ? lines.suspects : lines.ordinary)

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
        move(place, lineIn(linesOf(place.terms.signature), place.terms.isSuspect))
      const wanted = [...new Set(signatures)].flatMap((signature) => bySignature.get(signature) ?? [])
      const first = (kinds: ReadonlyArray<boolean>, after: string | undefined) => {
        const [place] = wanted
          .flatMap((lines) => kinds.map((isSuspect) => lineIn(lines, isSuspect)))
          .flatMap((line) => line.first(({ terms }) => after === undefined || terms.scope > after) ?? [])
          .toSorted(inClaimOrder)
        return place && { place, scope: place.terms.scope }
      }
      return Turns.take({ first, take: ({ place }) => (move(place, undefined), place.run) }, limit, turn)
    }
  }
}
