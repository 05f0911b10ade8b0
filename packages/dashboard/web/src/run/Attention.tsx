import { Hand, Play, ServerOff, Unplug } from "lucide-react"
import { about, call } from "../data/Api.ts"
import { count } from "../model/Format.ts"
import { activityOf } from "../model/Members.ts"
import { isStalled, needsPerson } from "../model/Tasks.ts"
import { Action, told } from "../ui/Form.tsx"
import { Problem } from "../ui/Notices.tsx"
import { useLink, useScene } from "./Scene.ts"

const Undriven = () => {
  const { canSteer, head } = useScene()
  const resume = () => call((api) => api.resume(about(head))).then(told("This server drives the run now."))
  return (
    <div className="banner" data-status="pending">
      <Unplug />
      <span className="grow">
        No process drives this run. {head.drivable ? "" : "It goes on when one with its definition resumes it."}
      </span>
      {canSteer && head.drivable && <Action look="small" label="Resume here" icon={Play} send={resume} />}
    </div>
  )
}

const Stalled = () => {
  const [first, ...others] = [...useScene().tasks.values()].filter(isStalled)
  if (!first) return null
  return (
    <div className="banner" data-status="pending">
      <ServerOff />
      <span className="grow">
        <strong>{first.id}</strong> cannot start. {first.waitingFor}
      </span>
      {others.length > 0 && <span>and {count(others.length)} more</span>}
    </div>
  )
}

/** What keeps the run, or the page, from moving. */
export const Attention = ({ error }: { error: Error | undefined }) => {
  const scene = useScene()
  const { head, isPast, run, tasks } = scene
  const link = useLink()
  const [first, ...others] = [...tasks.values()].filter(needsPerson)
  return (
    <>
      {error && "tag" in error && error.tag !== "Unreachable" && <Problem error={error} />}
      {first && !isPast && (
        <div className="banner" data-status={first.status}>
          <Hand />
          <span className="grow clip">
            <strong>{first.id}</strong> {activityOf(scene, first)}
          </span>
          {others.length > 0 && <span>and {count(others.length)} more</span>}
          <a className="small" href={link({ task: first.id, tab: undefined })}>
            Review
          </a>
        </div>
      )}
      {!isPast && head.driven && <Stalled />}
      {!isPast && run.status === "running" && head.status === "running" && !head.driven && <Undriven />}
    </>
  )
}
