import * as SortedSet from "./SortedSet.ts"

/** The memory store's unsettled runs, by signature and by the time from which they need a driver. */
export interface Queue<Run> {
  /** Adds the run, or moves it. */
  readonly set: (run: Run, signature: string, readyAt: number) => void
  readonly remove: (run: Run) => void
  readonly signatures: () => ReadonlyArray<string>
  /** Those whose time has come, in the order in which they were added. */
  readonly ready: (signatures: ReadonlyArray<string>, now: number) => ReadonlyArray<Run>
}

interface Place<Run> {
  readonly run: Run
  readonly signature: string
  readonly readyAt: number
  readonly serial: number
}

const soonestFirst = <Run>(a: Place<Run>, b: Place<Run>) =>
  a.readyAt === b.readyAt ? a.serial - b.serial : a.readyAt - b.readyAt

export const make = <Run>(): Queue<Run> => {
  const places = new Map<Run, Place<Run>>()
  const lines = new Map<string, SortedSet.SortedSet<Place<Run>>>()
  let added = 0

  const leave = (place: Place<Run> | undefined) => {
    if (!place) return
    const line = lines.get(place.signature)
    if (line?.size() === 1) lines.delete(place.signature)
    else line?.remove(place)
  }

  return {
    set: (run, signature, readyAt) => {
      const old = places.get(run)
      if (old?.signature === signature && old.readyAt === readyAt) return
      leave(old)
      const place = { run, signature, readyAt, serial: old?.serial ?? added++ }
      const line = lines.get(signature) ?? SortedSet.make(soonestFirst<Run>)
      line.add(place)
      lines.set(signature, line)
      places.set(run, place)
    },

    remove: (run) => {
      leave(places.get(run))
      places.delete(run)
    },

    signatures: () => [...lines.keys()],

    ready: (signatures, now) => {
      const found: Array<Place<Run>> = []
      for (const signature of new Set(signatures)) {
        for (const place of lines.get(signature)?.ascending() ?? []) {
          if (place.readyAt > now) break
          found.push(place)
        }
      }
      return found.toSorted((a, b) => a.serial - b.serial).map(({ run }) => run)
    }
  }
}
