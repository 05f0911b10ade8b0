import { GitFork, LogOut, Pause, Play } from "lucide-react"
import { about, call } from "../data/Api.ts"
import { useCanWrite } from "../data/Queries.ts"
import { hrefOf, placeOf } from "../data/Route.ts"
import { compact, cost, count, date, duration } from "../model/Format.ts"
import { totalOf } from "../model/Tasks.ts"
import { Facts } from "../ui/Content.tsx"
import { Action, told } from "../ui/Form.tsx"
import { Progress, Status } from "../ui/Status.tsx"
import { Fork, Rerun } from "./Fork.tsx"
import { Housekeeping } from "./Housekeeping.tsx"
import { useClock, useScene } from "./Scene.ts"

const PauseSwitch = ({ isPaused }: { isPaused: boolean }) => {
  const { head } = useScene()
  const send = () =>
    call((api) => api.configure({ ...about(head), payload: { settings: { paused: !isPaused } } })).then(
      told(isPaused ? "The colony carries on." : "No turn begins until you unpause.")
    )
  return <Action label={isPaused ? "Unpause" : "Pause"} icon={isPaused ? Play : Pause} send={send} />
}

const Actions = () => {
  const { canSteer, colony, head } = useScene()
  const drain = () => call((api) => api.drain(about(head))).then(told("The driver finishes its live steps and leaves."))
  return (
    <div className="buttons">
      {canSteer && colony && <PauseSwitch isPaused={colony.settings.paused} />}
      {(head.status === "partial" || head.status === "cancelled") && <Rerun />}
      <Fork />
      {canSteer && head.driven && <Action look="icon" label="Drain" icon={LogOut} send={drain} />}
      <Housekeeping run={head} />
    </div>
  )
}

const Elapsed = () => duration(useClock() - useScene().run.createdAt)

export const Header = () => {
  const { colony, head, run } = useScene()
  const usage = run.usage()
  return (
    <header className="run-header">
      <div className="identity">
        <div className="title">
          <h1 className="clip">{head.runId || "(no name)"}</h1>
          <Status status={run.status} />
          {colony?.settings.paused && !colony.reason && <span className="chip">paused</span>}
          {head.archived && <span className="chip">archived</span>}
        </div>
        <small className="clip">
          {run.definition} v{run.version} · {head.scope} · {date(run.createdAt)}
          {run.forkedFrom !== undefined && (
            <a href={hrefOf(placeOf({ scope: head.scope, runId: run.forkedFrom }))}>
              <GitFork /> forked from {run.forkedFrom}
            </a>
          )}
        </small>
      </div>
      <Facts
        facts={{
          [colony ? "Agents done" : "Tasks done"]: (
            <>
              {count(run.counts.completed)} / {count(totalOf(run.counts))}
              <Progress counts={run.counts} />
            </>
          ),
          Cost: cost(usage),
          Tokens: compact(usage.tokens),
          Time: <Elapsed />
        }}
      />
      {useCanWrite() && <Actions />}
    </header>
  )
}
