import type { SwarmStore } from "@effect-swarm/core"
import * as Rows from "./SqlRows.ts"

/** The indexes that a list can walk in its order. */
export type ListIndex = "created" | "scope" | "definition" | "status" | "attention" | "approvals" | "archived"

export interface Dialect {
  /** What stands before a table's name. */
  readonly prefix: string
  /** SQL for the store's clock, in milliseconds. */
  readonly now: string
  /** SQL that names the index to use, for a planner that has no statistics. */
  readonly indexedBy: (index: ListIndex) => string
  /** SQL that joins, as `alias`, the one row of a table that the `clauses` after its name pick. They may use earlier joins. */
  readonly joinOne: (table: string, alias: string, clauses: string) => string
}

/** Finished runs pile up as `completed`, so any other status narrows a list more than a scope does. */
const narrowest = ({ approvals, archived, attention, definition, scope, status }: SwarmStore.ListQuery): ListIndex => {
  if (approvals) return "approvals"
  if (attention) return "attention"
  if (archived) return "archived"
  if (status !== undefined && status !== "completed") return "status"
  if (scope !== undefined) return "scope"
  if (definition !== undefined) return "definition"
  return status === undefined ? "created" : "status"
}

const all = (terms: ReadonlyArray<string | false | undefined>) => terms.filter(Boolean).join(" AND ") || "true"

const newestFirst = "ORDER BY created_at DESC, uid DESC"

type Bind = (value: unknown) => string

/** The conditions on a run that the narrowest index answers, those that it doesn't, and those on its place in the order. */
const conditionsOf = (query: SwarmStore.ListQuery, version: number, bind: Bind) => {
  const { after, approvals, archived, attention, createdBefore, createdFrom, definition, kind, scope, status } = query
  const terms: Record<string, string | false | undefined> = {
    scope: scope !== undefined && `scope_hash = ${bind(Rows.nameHash(scope))}`,
    definition: definition !== undefined && `definition_hash = ${bind(Rows.nameHash(definition))}`,
    status: status !== undefined && `status = ${bind(status)}`,
    attention: attention && "attention = 1",
    approvals: approvals && Rows.hasApprovals,
    archived: archived !== undefined && `archived = ${Number(archived)}`
  }
  const { [narrowest(query)]: narrowing, ...others } = terms
  const from = createdFrom !== undefined && `created_at >= ${bind(createdFrom)}`
  return {
    indexed: all([version > 1 && `is_schedule = ${Number(kind === "schedule")}`, narrowing]),
    // Postgres takes no hints, and with stale statistics would sort every match. So it can't see into these.
    others: all(Object.values(others).map((term) => term && `CASE WHEN ${term} THEN true ELSE false END`)),
    from,
    before: all([
      createdBefore !== undefined && `created_at < ${bind(createdBefore)}`,
      after && `(created_at, uid) < (${bind(after.createdAt)}, ${bind(after.uid)})`
    ])
  }
}

/** Selects the heads of a page. Version 1 has no labels, schedules or `approvals`, so it must not be asked for them. */
export const page = (
  { indexedBy, joinOne, now, prefix }: Dialect,
  version: number,
  query: SwarmStore.ListQuery
): { readonly text: string; readonly values: ReadonlyArray<unknown> } => {
  const values: Array<unknown> = []
  const bind: Bind = (value) => `$${values.push(value)}`
  const { before, from, indexed, others } = conditionsOf(query, version, bind)
  const [runs, index] = [`${prefix}runs`, indexedBy(narrowest(query))]
  const heads = `SELECT ${Rows.headColumns(now, version)} FROM`
  // A limit that the planner cannot see makes it choose the plan with the earliest first row.
  const limit = `(SELECT CAST(${bind(query.limit)} AS integer))`
  const labels = Rows.labelHashes(query).map(bind)
  if (labels.length === 0) {
    const where = all([indexed, others, from, before])
    return { text: `${heads} ${runs} ${index} WHERE ${where} ${newestFirst} LIMIT ${limit}`, values }
  }

  // Each step seeks in every label's entries, and then in the runs, from where the last seek landed. A run at which they
  // all land has every label. So there are no more steps than the rarest of them has entries.
  const seek = (condition: string, at: number) => {
    // SQLite seeks by the uid only if the bound is an expression, and not another column.
    const bound = at === 0 ? "< (w.at, w.after || w.suffix)" : `<= (l${at - 1}.created_at, l${at - 1}.uid || '')`
    return `WHERE ${all([condition, from])} AND (created_at, uid) ${bound} ${newestFirst} LIMIT 1`
  }
  const isShared = "r.created_at = l0.created_at AND r.uid = l0.uid"
  const isWanted = `${isShared} AND ${others}`
  // A suffix puts the bound just above a uid, so that the next step may land on that run.
  const text = `WITH RECURSIVE walk (at, after, suffix, run, found) AS (
      SELECT created_at, uid, CAST('+' AS text), CAST(NULL AS bigint), 0 FROM (
        SELECT created_at, uid FROM ${runs} ${index} WHERE ${all([indexed, before])} ${newestFirst} LIMIT 1
      ) newest
      UNION ALL
      SELECT r.created_at, r.uid, CASE WHEN ${isShared} THEN '' ELSE '+' END,
        CASE WHEN ${isWanted} THEN r.id END, w.found + CASE WHEN ${isWanted} THEN 1 ELSE 0 END
      FROM walk w
      ${labels.map((label, at) => joinOne(`${prefix}labels`, `l${at}`, seek(`hash = ${label}`, at))).join(" ")}
      ${joinOne(runs, "r", `${index} ${seek(indexed, labels.length)}`)}
      WHERE w.found < ${limit}
    )
    ${heads} walk ${joinOne(runs, "r", "WHERE id = walk.run LIMIT 1")} ${newestFirst}`
  return { text, values }
}
