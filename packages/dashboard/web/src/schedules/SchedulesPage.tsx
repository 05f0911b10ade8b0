import { CalendarClock, SearchX } from "lucide-react"
import type { Schedule } from "../../../src/Api.ts"
import { call, failedWith } from "../data/Api.ts"
import { usePages } from "../data/Queries.ts"
import { hrefOf, type Timetable } from "../data/Route.ts"
import { useHeld } from "../home/Held.tsx"
import { LeftOut } from "../home/LeftOut.tsx"
import { Button } from "../ui/Button.tsx"
import { Empty, Loading, Problem } from "../ui/Notices.tsx"
import { Subject } from "../ui/Subject.tsx"
import { ScheduleCard } from "./ScheduleCard.tsx"

const load = ({ scheduleId, scope }: Timetable, cursor: string | undefined) =>
  scope === undefined || scheduleId === undefined
    ? call((api) => api.listSchedules({ urlParams: { cursor, limit: 50 } }))
    : call((api) => api.getSchedule({ path: { scheduleId }, urlParams: { scope } })).then(
        (schedule) => ({ items: [schedule] }),
        (error: unknown) => (failedWith(error, "ScheduleNotFound") ? { items: [] } : Promise.reject(error))
      )

const keyOf = ({ scheduleId, scope }: Schedule) => JSON.stringify([scope, scheduleId])

const None = ({ isOne }: { isOne: boolean }) =>
  isOne ? (
    <Empty icon={SearchX} title="There is no such schedule">
      <p>It may have been removed, or be in a scope that you cannot see.</p>
    </Empty>
  ) : (
    <Empty icon={CalendarClock} title="No schedules">
      <p>They appear here as soon as any process makes one on this store.</p>
      <code>swarm.schedule(…)</code>
    </Empty>
  )

export const SchedulesPage = ({ filter }: { filter: Timetable }) => {
  const { error, items, more, unreadable, version } = usePages(["schedules", filter], (cursor) => load(filter, cursor))
  const { rows, update } = useHeld(items, keyOf, ".schedule", version)
  const isOne = filter.scope !== undefined && filter.scheduleId !== undefined
  return (
    <div className="home">
      <section aria-label="Schedules">
        <div className="heading">
          <h1 className="grow">Schedules</h1>
          {update}
          {isOne && <a href={hrefOf({ schedules: {} })}>See all schedules</a>}
        </div>
        <Problem error={error} />
        <LeftOut runs={unreadable} noun="schedule" />
        {!items && !error && <Loading />}
        {items && rows.length === 0 && <None isOne={isOne} />}
        {rows.map(({ isGone, item, key }) => (
          <Subject key={key} name={key}>
            <ScheduleCard schedule={item} isGone={isGone} isOpen={isOne} />
          </Subject>
        ))}
        {rows.length > 0 && <small>Ticks are shown in your own time zone.</small>}
        {more && <Button label="Show older schedules" onClick={more} />}
      </section>
    </div>
  )
}
