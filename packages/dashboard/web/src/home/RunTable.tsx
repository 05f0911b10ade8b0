import type { RunSummary } from "../../../src/Api.ts"
import { useCanWrite } from "../data/Queries.ts"
import { hrefOf, placeOf } from "../data/Route.ts"
import { age, compact, count, date, usd } from "../model/Format.ts"
import { totalOf } from "../model/Tasks.ts"
import { Housekeeping } from "../run/Housekeeping.tsx"
import { useNow } from "../ui/Hooks.ts"
import { Progress, Status } from "../ui/Status.tsx"

export const RunTable = ({ runs }: { runs: ReadonlyArray<RunSummary> }) => {
  const now = useNow(10_000)
  const canWrite = useCanWrite()
  return (
    <table className="runs">
      <thead>
        <tr>
          <th>Run</th>
          <th>Status</th>
          <th>Progress</th>
          <th className="number">Cost</th>
          <th className="number">Started</th>
          <th aria-label="Actions" />
        </tr>
      </thead>
      <tbody>
        {runs.map((run) => (
          <tr key={JSON.stringify([run.scope, run.runId])}>
            <td>
              <a className="clip cover" href={hrefOf(placeOf(run))}>
                {run.runId || "(no name)"}
              </a>
              <small className="clip">
                {run.definition} · {run.scope}
              </small>
            </td>
            <td>
              <Status status={run.status} />
              {run.status === "running" && !run.driven && <small>no driver</small>}
            </td>
            <td>
              <Progress counts={run.counts} />
              <small>
                {count(run.counts.completed ?? 0)} of {count(totalOf(run.counts))} done
              </small>
            </td>
            <td className="number">
              {run.usage.usd === 0 && run.usage.tokens > 0 ? "–" : usd(run.usage.usd)}
              <small>{compact(run.usage.tokens)} tokens</small>
            </td>
            <td className="number muted" title={date(run.createdAt)}>
              {age(now - run.createdAt)}
            </td>
            <td>
              <div className="buttons">{canWrite && <Housekeeping run={run} />}</div>
            </td>
          </tr>
        ))}
      </tbody>
    </table>
  )
}
