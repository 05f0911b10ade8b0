import type { Event, Moment } from "./Journal.ts"

/** A fork's journal may hold its original's end. */
const ownOf = <E extends Event>({ ofType }: Moment, events: ReadonlyArray<E>) => {
  const forkedAt = ofType("run.forked").at(-1)?.sequence ?? 0
  return events.find(({ sequence }) => sequence > forkedAt)
}

const settlingOf = (moment: Moment) => ownOf(moment, moment.ofType("run.settled"))

/** The event that fixed the run's outcome. Telling its parent and running `onSettled` may come much later. */
export const endOf = (moment: Moment) => ownOf(moment, moment.ofType("run.ended")) ?? settlingOf(moment)

export const hasSettled = (moment: Moment) => settlingOf(moment) !== undefined

export const onSettledErrorOf = (moment: Moment) => ownOf(moment, moment.ofType("run.notified"))?.error
