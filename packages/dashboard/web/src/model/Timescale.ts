import type { Moment } from "./Journal.ts"

/** Where times lie on the timeline, as shares of its width. */
export interface Timescale {
  readonly now: number
  readonly shareOf: (timestamp: number) => number
  /** The milliseconds from the run's start to a share. */
  readonly elapsedAt: (share: number) => number
  readonly isSqueezed: boolean
}

/** A stretch in which the run stood still: while it was suspended, or between the original and its fork. */
export interface Rest {
  readonly start: number
  readonly end: number | undefined
}

export const restsOf = ({ event, sequence }: Moment): Array<Rest> => {
  const rests: Array<Rest> = []
  for (let each = 1; each <= sequence; each++) {
    const [before, after] = [event(each), event(each + 1)]
    if (before && (before.type === "run.suspended" || after?.type === "run.forked")) {
      rests.push({ start: before.timestamp, end: after?.timestamp })
    }
  }
  return rests
}

/** No rest takes more room than a tenth of the work, or a night's wait for approval would leave the work no width. */
export const timescaleOf = (origin: number, now: number, rests: ReadonlyArray<Rest>): Timescale => {
  const work = rests.reduce((left, { end = now, start }) => left - (end - start), now - origin)
  const room = Math.max(1, work / 10)
  const long = rests.flatMap(({ end = now, start }) => (end - start > room ? { start, length: end - start } : []))
  const offsetOf = (timestamp: number) =>
    long.reduce(
      (offset, { length, start }) => offset - Math.min(length, Math.max(0, timestamp - start)) * (1 - room / length),
      timestamp - origin
    )
  const width = Math.max(1, offsetOf(now))
  const elapsedAt = (share: number) =>
    long.reduce((elapsed, { length, start }) => {
      const into = Math.min(room, Math.max(0, share * width - offsetOf(start)))
      return elapsed + into * (length / room - 1)
    }, share * width)
  return { now, shareOf: (timestamp) => offsetOf(timestamp) / width, elapsedAt, isSqueezed: long.length > 0 }
}
