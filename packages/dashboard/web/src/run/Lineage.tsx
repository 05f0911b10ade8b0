import { CalendarClock, CornerLeftUp } from "lucide-react"
import type { RunSummary } from "../../../src/Api.ts"
import { hrefOf, placeOf } from "../data/Route.ts"
import { date } from "../model/Format.ts"

/** A link to the run or the schedule that started a run. */
export const Lineage = ({ run: { parent, scheduledAt, scheduleId, scope } }: { run: RunSummary }) => (
  <>
    {parent && (
      <a className="chip label" href={hrefOf(placeOf({ scope, runId: parent.runId }, { task: parent.taskId }))}>
        <CornerLeftUp />
        <span className="clip">child of {parent.runId}</span>
      </a>
    )}
    {scheduleId !== undefined && scheduledAt !== undefined && (
      <a className="chip label" href={hrefOf({ schedules: { scope, scheduleId } })}>
        <CalendarClock />
        <span className="clip">
          {scheduleId}, tick of {date(scheduledAt)}
        </span>
      </a>
    )}
  </>
)
