import { Pause, Play, Trash2, Zap } from "lucide-react"
import type { Outcome, Schedule } from "../../../src/Api.ts"
import { call, failedWith } from "../data/Api.ts"
import type { Obstructed } from "../ui/Button.tsx"
import { Ask } from "../ui/Dialog.tsx"
import { Action, type Send } from "../ui/Form.tsx"

const told = (done: string) => (outcome: Outcome) =>
  outcome.status === "queued" ? "The request is stored, and takes effect once the schedule's driver reads it." : done

/** Pause or unpause, run now and remove. */
export const ScheduleActions = ({ obstacle, schedule }: { schedule: Schedule } & Obstructed) => {
  const { paused, scheduleId, scope } = schedule
  const target = { path: { scheduleId }, urlParams: { scope } }
  const toggle: Send = ({ requestId }) =>
    call((api) => api[paused ? "unpauseSchedule" : "pauseSchedule"]({ ...target, payload: { requestId } })).then(
      told(paused ? "The schedule is unpaused." : "Its ticks are skipped until you unpause.")
    )
  const trigger: Send = ({ requestId }) =>
    call((api) => api.triggerSchedule({ ...target, payload: { requestId } })).then(
      told("Its run starts as soon as a worker takes it.")
    )
  const remove = () =>
    call((api) => api.unschedule(target)).then(told("The schedule was removed."), (error: unknown) =>
      failedWith(error, "ScheduleNotFound") ? "The schedule is gone already." : Promise.reject(error)
    )
  const name = (
    <>
      <strong>{scheduleId}</strong> in the scope {scope}
    </>
  )
  return (
    <div className="buttons">
      <Action label={paused ? "Unpause" : "Pause"} icon={paused ? Play : Pause} obstacle={obstacle} send={toggle} />
      <Ask
        opener={{ label: "Run now", icon: Zap }}
        title="Run this schedule now?"
        submit={{ label: "Start its run" }}
        obstacle={obstacle}
        send={trigger}
      >
        <p>{name} gets one more run, even while it is paused. Its next tick stays as it is.</p>
      </Ask>
      <Ask
        opener={{ look: "icon", label: "Remove", icon: Trash2 }}
        title="Remove this schedule?"
        submit={{ look: "danger", label: "Remove it" }}
        obstacle={obstacle}
        send={remove}
      >
        <p>
          {name} has no more ticks, and its runs go on. A program that schedules it at start-up brings it back, so to
          stop it for longer, pause it.
        </p>
      </Ask>
    </div>
  )
}
