import type { Schedule } from "../../../src/Api.ts"
import { hrefOf, placeOf } from "../data/Route.ts"
import { date, plural } from "../model/Format.ts"
import { Status } from "../ui/Status.tsx"

type Tick = Schedule["ticks"][number]

const reasons = {
  overlap: "The run before had not finished.",
  outage: "No worker was there in time.",
  paused: "The schedule was paused.",
  failed: "Its run could not be started."
}

export const Fired = ({ scope, tick }: { scope: string; tick: Extract<Tick, { readonly runId: string }> }) => (
  <span className="chips">
    <a href={hrefOf(placeOf({ scope, runId: tick.runId }))}>{date(tick.at)}</a>
    <Status status={tick.status} />
    {tick.manual && <span className="chip">run by hand</span>}
  </span>
)

const Skipped = ({ tick }: { tick: Extract<Tick, { readonly reason: string }> }) => {
  const { at, count, lastAt, message, reason } = tick
  return (
    <span className="chips">
      <span>{lastAt === at ? date(at) : `${date(at)} to ${date(lastAt)}`}</span>
      <Status
        status="cancelled"
        label={`${count === undefined ? "Over 1,000 ticks" : plural(count, "tick")} skipped`}
      />
      <span className="muted" data-multiline>
        {reasons[reason]} {message}
      </span>
    </span>
  )
}

/** A schedule's latest ticks, newest first. */
export const Ticks = ({ schedule: { scope, ticks } }: { schedule: Schedule }) => (
  <ul className="ticks" aria-label="Latest ticks">
    {ticks.map((tick, index) => (
      <li key={index}>{"runId" in tick ? <Fired scope={scope} tick={tick} /> : <Skipped tick={tick} />}</li>
    ))}
  </ul>
)
