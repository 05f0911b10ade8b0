import { Archive, SearchX, Workflow } from "lucide-react"
import { RunStatus } from "../../../src/contract/Replies.ts"
import { call } from "../data/Api.ts"
import { searchInterval, useCanWrite, useDefinitions, usePages } from "../data/Queries.ts"
import { amend, type Home } from "../data/Route.ts"
import { Button } from "../ui/Form.tsx"
import { Empty, Loading, Problem } from "../ui/Notices.tsx"
import { Search } from "../ui/Search.tsx"
import { Inbox } from "./Inbox.tsx"
import { LeftOut } from "./LeftOut.tsx"
import { RunTable } from "./RunTable.tsx"
import { Start } from "./Start.tsx"

const NoRuns = ({ canStart, filter }: { canStart: boolean; filter: Home }) => {
  if (filter.q ?? filter.status ?? filter.definition) {
    return (
      <Empty icon={SearchX} title="No run matches">
        <a href="#/">Clear the filters</a>
      </Empty>
    )
  }
  if (filter.archived) return <Empty icon={Archive} title="Nothing is archived" />
  return (
    <Empty icon={Workflow} title="No runs yet">
      <p>Runs appear here as soon as any process starts one on this store.</p>
      {canStart ? <p>Choose “New run” to start one here.</p> : <code>effect-swarm run swarm.ts</code>}
    </Empty>
  )
}

export const HomePage = ({ filter }: { filter: Home }) => {
  const { archived, definition, q: search, status } = filter
  const definitions = useDefinitions()
  const canStart = useCanWrite() && definitions.length > 0
  const { error, items, more, unreadable } = usePages(
    ["runs", filter],
    (cursor) =>
      call((api) => api.list({ urlParams: { search, status, definition, archived: !!archived, cursor, limit: 50 } })),
    search ? { refetchInterval: searchInterval } : {}
  )
  const names = new Set([...definitions.map(({ name }) => name), ...(items ?? []).map((run) => run.definition)])
  if (definition !== undefined) names.add(definition)

  return (
    <div className="home">
      <Inbox />
      <section aria-label="Runs">
        <div className="heading">
          <h1>Runs</h1>
          {canStart && <Start definitions={definitions} />}
        </div>
        <div className="card">
          <div className="toolbar">
            <Search label="Search runs" value={search} />
            <select
              aria-label="Status"
              value={status ?? ""}
              onChange={({ target }) => amend({ status: RunStatus.literals.find((each) => each === target.value) })}
            >
              <option value="">Any status</option>
              {RunStatus.literals.map((each) => (
                <option key={each}>{each}</option>
              ))}
            </select>
            <select
              aria-label="Definition"
              value={definition ?? ""}
              onChange={({ target }) => amend({ definition: target.value || undefined })}
            >
              <option value="">Any definition</option>
              {[...names].toSorted().map((name) => (
                <option key={name} value={name}>
                  {name}
                </option>
              ))}
            </select>
            <Button
              icon={Archive}
              label="Archived"
              aria-pressed={!!archived}
              onClick={() => amend({ archived: archived ? undefined : "yes" })}
            />
          </div>
          <Problem error={error} />
          <LeftOut runs={unreadable} />
          {!items && !error && <Loading />}
          {items && (items.length > 0 ? <RunTable runs={items} /> : <NoRuns canStart={canStart} filter={filter} />)}
        </div>
        {more && <Button label="Show older runs" onClick={more} />}
      </section>
    </div>
  )
}
