import { lengthOf, type Stretch } from "./Gaps.ts"

/** Where times lie on the timeline, as shares of its width. */
export interface Timescale {
  readonly shareOf: (timestamp: number) => number
  /** The milliseconds from the run's start to a share. */
  readonly elapsedAt: (share: number) => number
  readonly isSqueezed: boolean
}

const minute = 60_000

/**
 * Rests of over a minute in all take at most three quarters of the width, or a night's wait for approval would leave the
 * work none. They shrink alike, so the longest stays the longest.
 */
export const timescaleOf = (origin: number, now: number, rests: ReadonlyArray<Stretch>): Timescale => {
  const resting = lengthOf(rests)
  const factor = resting > minute ? Math.min(1, (3 * Math.max(1, now - origin - resting)) / resting) : 1
  const squeezed = factor < 1 ? rests : []
  const within = (length: number, into: number) => Math.min(length, Math.max(0, into))
  const offsetOf = (timestamp: number) =>
    squeezed.reduce(
      (offset, { end, start }) => offset - within(end - start, timestamp - start) * (1 - factor),
      timestamp - origin
    )
  const width = Math.max(1, offsetOf(now))
  const elapsedAt = (share: number) =>
    squeezed.reduce(
      (elapsed, { end, start }) =>
        elapsed + within((end - start) * factor, share * width - offsetOf(start)) * (1 / factor - 1),
      share * width
    )
  return { shareOf: (timestamp) => offsetOf(timestamp) / width, elapsedAt, isSqueezed: factor < 1 }
}
