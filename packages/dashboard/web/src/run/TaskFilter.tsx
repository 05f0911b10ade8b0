import type { Fold } from "@effect-swarm/core"
import { amend, type Place } from "../data/Route.ts"
import { count, includes } from "../model/Format.ts"
import { bindingOf, type Counts, taskStatuses } from "../model/Tasks.ts"
import { Search } from "../ui/Search.tsx"
import { labelOf } from "../ui/Status.tsx"
import { useScene } from "./Scene.ts"

export const matching = (tasks: ReadonlyArray<Fold.Task>, { q, status }: Place) =>
  tasks.filter(
    (task) => (!status || task.status === status) && (!q || includes(task.id, q) || includes(bindingOf(task), q))
  )

export const TaskFilter = ({ counts }: { counts: Counts }) => {
  const { q, status = "" } = useScene().place
  return (
    <>
      <Search label="Search tasks" value={q} />
      <select
        aria-label="Status"
        value={status}
        onChange={({ target }) => amend({ status: target.value || undefined })}
      >
        <option value="">Any status</option>
        {taskStatuses
          .filter((each) => counts[each] || each === status)
          .map((each) => (
            <option key={each} value={each}>
              {labelOf(each)} ({count(counts[each] ?? 0)})
            </option>
          ))}
      </select>
    </>
  )
}
