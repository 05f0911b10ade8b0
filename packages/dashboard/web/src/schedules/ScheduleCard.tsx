import type { Schedule } from "../../../src/Api.ts"
import { hrefOf } from "../data/Route.ts"
import { useCanWrite } from "../data/Session.ts"
import { date, fromNow } from "../model/Format.ts"
import { Facts } from "../ui/Content.tsx"
import { useNow } from "../ui/Hooks.ts"
import { Warning } from "../ui/Notices.tsx"
import { ScheduleActions } from "./ScheduleActions.tsx"
import { Fired, Ticks } from "./Ticks.tsx"

const overlaps = { skip: "Skips the tick", allow: "Runs beside it" }

const catchUps = { latest: "Runs the latest tick", all: "Runs every tick", none: "Skips what it missed" }

export const ScheduleCard = (props: { schedule: Schedule; isGone: boolean; isOpen: boolean }) => {
  const { isGone, isOpen, schedule } = props
  const { catchUp, cron, definition, last, nextAt, overlap, paused, scheduleId, scope, ticks, timeZone } = schedule
  const now = useNow(1000)
  const next = nextAt === undefined ? "None" : `${date(nextAt)} (${fromNow(nextAt, now)})`
  const isCatchingUp = catchUp === "all" && last?.status === "running"
  const skips = ticks.some((tick) => "reason" in tick)
  return (
    <article className="card padded schedule" aria-label={scheduleId} data-gone={isGone}>
      <div className="heading">
        <div className="grow">
          <h2>
            <a className="clip" href={hrefOf({ schedules: { scope, scheduleId } })}>
              {scheduleId || "(no name)"}
            </a>
            {paused && <span className="chip">paused</span>}
          </h2>
          <small className="clip">
            {definition} · {scope} · <code>{cron}</code> · {timeZone}
          </small>
        </div>
        {useCanWrite() && (
          <ScheduleActions schedule={schedule} obstacle={isGone ? "It has been removed." : undefined} />
        )}
      </div>
      <Facts
        facts={{
          "Next tick": paused ? "None while it is paused" : next,
          "Last run": last ? <Fired scope={scope} tick={last} /> : "None yet",
          "While a run is unfinished": overlaps[overlap],
          "After an outage": catchUps[catchUp]
        }}
      />
      {schedule.overdue && !isGone && !isCatchingUp && (
        <Warning>Its tick is overdue. It needs a worker that has the definition {definition}.</Warning>
      )}
      {ticks.length > 0 && (
        <details open={isOpen}>
          <summary>Latest ticks{skips && ", some of them skipped"}</summary>
          <Ticks schedule={schedule} />
        </details>
      )}
    </article>
  )
}
