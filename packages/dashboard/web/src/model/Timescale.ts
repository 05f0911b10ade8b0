import type { Stretch } from "./Gaps.ts"

/** Where times lie on the timeline, as shares of its width. */
export interface Timescale {
  readonly shareOf: (timestamp: number) => number
  /** The milliseconds from the run's start to a share. */
  readonly elapsedAt: (share: number) => number
  readonly isSqueezed: boolean
}

const minute = 60_000

/** No rest of over a minute takes more room than a tenth of the work, or a night's wait for approval would leave the work no width. */
export const timescaleOf = (origin: number, now: number, rests: ReadonlyArray<Stretch>): Timescale => {
  const work = rests.reduce((left, { end, start }) => left - (end - start), now - origin)
  const room = Math.max(1, work / 10)
  const long = rests.flatMap(({ end, start }) =>
    end - start > Math.max(room, minute) ? { start, length: end - start } : []
  )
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
  return { shareOf: (timestamp) => offsetOf(timestamp) / width, elapsedAt, isSqueezed: long.length > 0 }
}
