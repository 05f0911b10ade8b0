import type { Runs } from "@effect-swarm/core"
import * as Format from "../terminal/Format.ts"

const { number, span } = Format

interface Section<Row> {
  readonly title: string
  /** Said in place of an empty table. */
  readonly none: string
  readonly columns: ReadonlyArray<string>
  readonly cellsOf: (row: Row) => ReadonlyArray<string>
}

const mostScopes = 3

/** The scopes that have most waiting, with how many if there are several. */
const sharesOf = (shares: ReadonlyArray<readonly [scope: string, waiting: number]>) =>
  [
    ...shares
      .slice(0, mostScopes)
      .map(
        ([scope, waiting]) =>
          Format.name(scope) + (shares.length > 1 && waiting > 0 ? ` (${number(waiting)} waiting)` : "")
      ),
    ...(shares.length > mostScopes ? [`and ${number(shares.length - mostScopes)} more`] : [])
  ].join(", ")

const due: Section<Runs.DueRuns> = {
  title: "Due runs, which wait only for a worker:",
  none: "No run waits for a worker.",
  columns: ["SCOPE", "DEFINITION", "RUNS", "OLDEST"],
  cellsOf: (row) => [Format.name(row.scope), Format.name(row.definition), number(row.count), span(row.oldestAge)]
}

const limits: Section<Runs.LimitStatus> = {
  title: "Limits:",
  none: "Nothing holds or waits for a limit.",
  columns: ["KEY", "HOLDERS", "WAITERS", "HELD BACK", "SCOPES"],
  cellsOf: ({ heldBackFor, holders, key, scopes, waiters }) => [
    Format.name(key),
    number(holders),
    number(waiters),
    heldBackFor > 0 ? span(heldBackFor) : "",
    sharesOf(scopes.map((each) => [each.scope, each.waiters]))
  ]
}

const queues: Section<Runs.QueueStatus> = {
  title: "Queues:",
  none: "No unfinished run is in a queue.",
  columns: ["KEY", "ADMITTED", "WAITING", "SCOPES"],
  cellsOf: ({ admitted, key, scopes, waiting }) => [
    Format.name(key),
    number(admitted),
    number(waiting),
    sharesOf(scopes.map((each) => [each.scope, each.waiting]))
  ]
}

const linesOf = <Row>({ cellsOf, columns, none, title }: Section<Row>, rows: ReadonlyArray<Row>, limit: number) => {
  if (rows.length === 0) return [none]
  const rest = rows.length > limit ? [`… and ${number(rows.length - limit)} more, which --limit or --json gives.`] : []
  return [
    title,
    ...[...Format.sparseTable(columns, rows.slice(0, limit).map(cellsOf)), ...rest].map((line) => `  ${line}`)
  ]
}

export const describe = (status: Runs.FleetStatus, limit: number): Array<string> => [
  ...linesOf(due, status.due, limit),
  "",
  ...linesOf(limits, status.limits, limit),
  "",
  ...linesOf(queues, status.queues, limit)
]
