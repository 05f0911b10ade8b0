import type { Moment } from "./Journal.ts"

export interface Stretch {
  readonly start: number
  readonly end: number
}

/** A stretch in which no driver wrote anything, up to the `run.resumed` with this `sequence`. */
export interface Gap extends Stretch {
  readonly sequence: number
  /** Whether the run waited for a person. If not, it waited for a driver. */
  readonly isSuspended: boolean
}

/** The journal has no word of a crash, so one is taken to follow the last event before the run was resumed. */
export const gapsOf = ({ event, ofType, run, sequence: last }: Moment, now: number, isDriven: boolean): Array<Gap> => {
  const gapBefore = (sequence: number, end: number) => {
    const before = event(sequence - 1)?.type === "run.upgraded" ? event(sequence - 2) : event(sequence - 1)
    return { sequence, start: before?.timestamp ?? end, end, isSuspended: before?.type === "run.suspended" }
  }
  const gaps = ofType("run.resumed").map(({ sequence, timestamp }) => gapBefore(sequence, timestamp))
  const isOpen = run.status === "suspended" || (run.status === "running" && !isDriven)
  return isOpen ? [...gaps, gapBefore(last + 1, now)] : gaps
}
