import { useQuery } from "@tanstack/react-query"
import { useState } from "react"
import type { FleetStatus } from "../../../src/Api.ts"
import { call } from "../data/Api.ts"
import { useSteady } from "../data/Queries.ts"
import { type Fleet, hrefOf } from "../data/Route.ts"
import { count, duration } from "../model/Format.ts"
import { Button } from "../ui/Button.tsx"
import { Loading, Problem } from "../ui/Notices.tsx"
import { Name, ScopeLink, Shares, Tallies } from "./Tallies.tsx"

const Due = ({ status: { due, omitted } }: { status: FleetStatus }) => (
  <Tallies
    title="Due runs"
    about="They wait only for a worker."
    none="No run waits for a worker."
    columns={["Definition", "Scope", "Runs", "Oldest"]}
    omitted={omitted.due}
    rows={due.map(({ count: runs, definition, oldestAge, scope }) => ({
      key: JSON.stringify([scope, definition]),
      name: (
        <a href={hrefOf({ definition, status: "running" })}>
          <Name text={definition} />
        </a>
      ),
      scopes: <ScopeLink scope={scope} />,
      figures: [count(runs), duration(oldestAge)]
    }))}
  />
)

const Limits = ({ status: { limits, omitted } }: { status: FleetStatus }) => (
  <Tallies
    title="Limits"
    about="Calls that hold or wait for a permit of a rateLimit."
    none="Nothing holds or waits for a limit."
    columns={["Key", "Scopes", "Holders", "Waiters"]}
    omitted={omitted.limits}
    rows={limits.map(({ heldBackFor, holders, key, scopes, waiters }) => ({
      key,
      name: (
        <>
          <Name text={key} />
          {heldBackFor > 0 && (
            <small data-status="suspended">Held back for {duration(heldBackFor)} by a Retry-After</small>
          )}
        </>
      ),
      scopes: <Shares shares={scopes.map((each) => [each.scope, each.waiters])} />,
      figures: [count(holders), count(waiters)]
    }))}
  />
)

const Queues = ({ status: { omitted, queues } }: { status: FleetStatus }) => (
  <Tallies
    title="Queues"
    about="Runs that start in order."
    none="No unfinished run is in a queue."
    columns={["Key", "Scopes", "Admitted", "Waiting"]}
    omitted={omitted.queues}
    rows={queues.map(({ admitted, key, scopes, waiting }) => ({
      key,
      name: <Name text={key} />,
      scopes: <Shares shares={scopes.map((each) => [each.scope, each.waiting])} />,
      figures: [count(admitted), count(waiting)]
    }))}
  />
)

const [firstRows, mostRows] = [20, 1000]

/** What waits in the scopes that the viewer may see, and for what. */
export const StatusPage = ({ filter: { scope } }: { filter: Fleet }) => {
  const [limit, setLimit] = useState(firstRows)
  const { data: status, error } = useSteady(
    useQuery({
      queryKey: ["status", scope, limit],
      queryFn: () => call((api) => api.status({ urlParams: { limit, ...(scope !== undefined && { scope }) } })),
      placeholderData: (last, query) => (query?.queryKey[1] === scope ? last : undefined),
      // The store counts every due run for this.
      refetchInterval: 5000
    })
  )
  const hasMore = limit < mostRows && Object.values(status?.omitted ?? {}).some((rows) => rows > 0)
  return (
    <div className="home fleet">
      <div className="heading">
        <h1 className="grow">
          <span className="clip">{scope === undefined ? "What waits" : `What waits in the scope ${scope}`}</span>
        </h1>
        {hasMore && (
          <Button look="small" label="Show more rows" onClick={() => setLimit(Math.min(mostRows, limit * 5))} />
        )}
        {scope !== undefined && <a href={hrefOf({ fleet: {} })}>See all scopes</a>}
      </div>
      <Problem error={error} />
      {!status && !error && <Loading />}
      {status && (
        <>
          <Due status={status} />
          <Limits status={status} />
          <Queues status={status} />
        </>
      )}
    </div>
  )
}
