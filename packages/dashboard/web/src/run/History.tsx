import { ChevronLeft, ChevronRight, History as Clock } from "lucide-react"
import { amend } from "../data/Route.ts"
import { count, time } from "../model/Format.ts"
import { hasEnded } from "../model/Tasks.ts"
import { Button } from "../ui/Button.tsx"
import { useDraft } from "../ui/Hooks.ts"
import { useScene } from "./Scene.ts"

/** The slider that shows the run as it was at any event. At its end, the page follows the run. */
export const History = ({ length }: { length: number }) => {
  const { event, isPast, lostAt, run, sequence } = useScene()
  const [wanted, move] = useDraft(sequence, (to) => amend({ at: to < length ? Math.max(1, to) : undefined }))
  const position = Math.min(wanted, length)
  const state = hasEnded(run.status) ? "Ended" : lostAt === undefined ? "Live" : "Offline"
  return (
    <footer className="history" data-past={isPast}>
      <Clock />
      <Button
        look="icon"
        label="Previous event"
        icon={ChevronLeft}
        disabled={position <= 1}
        onClick={() => move(position - 1)}
      />
      <input
        type="range"
        aria-label="History"
        aria-valuetext={`Event ${position} of ${length}`}
        min={1}
        max={length}
        value={position}
        onChange={({ target }) => move(target.valueAsNumber === length ? Infinity : target.valueAsNumber)}
      />
      <Button
        look="icon"
        label="Next event"
        icon={ChevronRight}
        disabled={!isPast}
        onClick={() => move(position + 1)}
      />
      <span className="position">
        <span>
          Event {count(position)} of {count(length)}
        </span>
        <small className="clip">
          {time(run.updatedAt)} · {event(sequence)?.type}
        </small>
      </span>
      {isPast ? (
        <Button look="primary" label="Back to now" onClick={() => amend({ at: undefined })} />
      ) : (
        <span className="now" data-live={state === "Live"}>
          {state}
        </span>
      )}
    </footer>
  )
}
