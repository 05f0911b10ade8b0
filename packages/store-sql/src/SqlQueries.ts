import {
  type BudgetStore,
  RunDamaged,
  RunNotFound,
  type RunRef,
  type StoreError,
  type SwarmStore
} from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import * as Lists from "./SqlLists.ts"
import * as Rows from "./SqlRows.ts"

/** Runs one statement, whose parameters are `$1`, `$2` and so on. */
export type Query = <Row>(
  text: string,
  values?: ReadonlyArray<unknown>
) => Effect.Effect<ReadonlyArray<Row>, StoreError>

export interface Dialect extends Lists.Dialect {
  readonly query: Query
  /** The schema's version. A store of version 1 that may only be read opens as it is. */
  readonly version: Effect.Effect<number, StoreError>
  /** SQL for a table with the column `value`, from a parameter that holds a JSON array of integers. */
  readonly integers: (parameter: string) => string
}

type RunReads = Pick<SwarmStore.SwarmStore, "head" | "events" | "bodies" | "list" | "signatures" | "workers">

interface SegmentRow {
  readonly first_sequence: Rows.Integer | null
  readonly lines: string | null
}

const linesBySequence = (rows: ReadonlyArray<SegmentRow>) => {
  const found = new Map<number, string>()
  for (const row of rows) {
    const first = Number(row.first_sequence)
    row.lines?.split("\n").forEach((line, index) => found.set(first + index, line))
  }
  return found
}

const pick = (run: RunRef, rows: ReadonlyArray<SegmentRow>, sequences: ReadonlyArray<number>, last: number) => {
  const found = linesBySequence(rows)
  const missing = sequences.find((sequence) => sequence <= last && !found.has(sequence))
  return missing === undefined
    ? Effect.succeed(sequences.map((sequence) => found.get(sequence) ?? ""))
    : Effect.fail(new RunDamaged({ ...Rows.keyOf(run), detail: `event ${missing} is missing` }))
}

type JournalRow = SegmentRow & { readonly sequence: Rows.Integer; readonly size: Rows.Integer | null }

/** Selects a column of the segment `s` as `lines` unless it is over `most` bytes. Its `size` is known without loading it. */
const linesUpTo = (column: string, most: string) =>
  `octet_length(s.${column}) AS size, CASE WHEN octet_length(s.${column}) <= ${most} THEN s.${column} END AS lines`

const anySize = 2 ** 31 - 1

/** The size up to which `count` segments may come at once. A full one of short lines is never held back. */
const smallIn = (room: number | undefined, count: number) =>
  Math.min(anySize, Math.max(17 * 1024, Math.floor((room ?? Infinity) / Math.max(count, 1))))

/** How many of these to read again in full, if any segment was held back. */
const countWithin = (rows: ReadonlyArray<JournalRow>, sequences: ReadonlyArray<number>, room = Infinity) => {
  if (rows.every(({ lines, size }) => lines !== null || size === null)) return undefined
  const sizes = new Map(rows.map((row) => [Number(row.first_sequence), Number(row.size)]))
  return sequences.findIndex((sequence) => (room -= sizes.get(sequence) ?? 0) < 0) + 1 || sequences.length
}

/** The reads of a `SwarmStore`. Each gives what one statement saw, so it needs no transaction. */
export const runReads = (dialect: Dialect): RunReads => {
  const { integers, now, prefix, query } = dialect

  /** For a statement that gives at least one row if the run `$1`, `$2` exists. */
  const ofRun = <Row>(run: RunRef, text: string, values: ReadonlyArray<unknown> = []) =>
    Effect.filterOrFail(
      query<Row>(text, [Rows.runHash(run), run.uid, ...values]),
      (rows) => rows.length > 0,
      () => new RunNotFound(Rows.keyOf(run))
    )

  const events: RunReads["events"] = (run, after, limit, room) =>
    ofRun<JournalRow>(
      run,
      `SELECT r.sequence, s.first_sequence, ${linesUpTo("data", "$5")} FROM ${prefix}runs r
       LEFT JOIN ${prefix}segments s ON s.run = r.id AND s.last_sequence > $3
         AND s.last_sequence < CAST($4 AS bigint) + ${Rows.segmentEvents} AND s.first_sequence <= $4
       WHERE r.key_hash = $1 AND r.uid = $2`,
      [after, after + limit, smallIn(room, limit)]
    ).pipe(
      Effect.flatMap((rows) => {
        const last = Number(rows[0]?.sequence)
        const page = Array.from({ length: Math.min(limit, last - after) }, (_, index) => after + index + 1)
        const count = countWithin(rows, page, room)
        return count === undefined ? pick(run, rows, page, last) : events(run, after, count)
      })
    )

  const bodies: RunReads["bodies"] = (run, sequences, room) =>
    ofRun<JournalRow>(
      run,
      `WITH wanted AS (
         SELECT DISTINCT r.id, r.sequence, (
           SELECT last_sequence FROM ${prefix}segments WHERE run = r.id AND last_sequence >= asked.value
           ORDER BY last_sequence LIMIT 1
         ) AS last_sequence
         FROM ${prefix}runs r LEFT JOIN ${integers("$3")} asked ON true WHERE r.key_hash = $1 AND r.uid = $2
       )
       SELECT w.sequence, s.first_sequence, ${linesUpTo("bodies", "$4")} FROM wanted w
       LEFT JOIN ${prefix}segments s ON s.run = w.id AND s.last_sequence = w.last_sequence`,
      [JSON.stringify(sequences), smallIn(room, sequences.length)]
    ).pipe(
      Effect.flatMap((rows) => {
        const count = countWithin(rows, sequences, room)
        if (count !== undefined) return bodies(run, sequences.slice(0, count))
        const lines = pick(run, rows, sequences, Number(rows[0]?.sequence))
        return Effect.map(lines, (found) => found.map((line) => line || undefined))
      })
    )

  return {
    head: (key) =>
      dialect.version.pipe(
        Effect.flatMap((version) =>
          query<Rows.HeadRow>(`SELECT ${Rows.headColumns(now, version)} FROM ${prefix}runs WHERE key_hash = $1`, [
            Rows.runHash(key)
          ])
        ),
        Effect.flatMap(([row]) => (row ? Effect.succeed(Rows.toHead(row)) : new RunNotFound(Rows.keyOf(key))))
      ),

    events,
    bodies,

    list: (filter) =>
      Effect.flatMap(dialect.version, (version) => {
        if (version < 2 && (filter.kind === "schedule" || Rows.labelHashes(filter).length > 0))
          return Effect.succeed([])
        const asked =
          version < 2 && filter.approvals ? { ...filter, approvals: undefined, attention: filter.approvals } : filter
        const { text, values } = Lists.page(dialect, version, asked)
        return Effect.map(query<Rows.HeadRow>(text, values), (rows) => rows.map(Rows.toHead))
      }),

    workers: Effect.flatMap(dialect.version, (version) =>
      version < 2
        ? Effect.succeed([])
        : query<{ readonly code: string }>(`SELECT DISTINCT code FROM ${prefix}workers WHERE expires_at > ${now}`)
    ).pipe(Effect.map((rows) => rows.map((row) => row.code))),

    // This hops from one signature to the next in the index, where DISTINCT would read every unsettled run.
    signatures: query<{ readonly signature: string }>(
      `WITH RECURSIVE found (hash) AS (
         SELECT (SELECT signature_hash FROM ${prefix}runs WHERE finished_at IS NULL ORDER BY signature_hash LIMIT 1)
         UNION ALL
         SELECT (
           SELECT signature_hash FROM ${prefix}runs WHERE finished_at IS NULL AND signature_hash > hash
           ORDER BY signature_hash LIMIT 1
         ) FROM found WHERE hash IS NOT NULL
       )
       SELECT (
         SELECT signature FROM ${prefix}runs WHERE finished_at IS NULL AND signature_hash = hash
         ORDER BY ready_at LIMIT 1
       ) AS signature FROM found WHERE hash IS NOT NULL`
    ).pipe(Effect.map((rows) => rows.map((row) => row.signature)))
  }
}

/** A row of `dueRuns`, with its names as they are stored. */
export interface DueRow {
  readonly scope: string
  readonly definition: string
  readonly count: Rows.Integer
  readonly oldest_age: Rows.Integer
}

export const toDueRuns = (row: DueRow): SwarmStore.DueRuns => ({
  scope: JSON.parse(row.scope),
  definition: JSON.parse(row.definition),
  count: Number(row.count),
  oldestAge: Number(row.oldest_age)
})

/** A row of `queues`, with its names as they are stored. */
export interface QueueRow {
  readonly queue_key: string
  readonly scope: string
  readonly admitted: Rows.Integer
  readonly waiting: Rows.Integer
}

export const toQueueUse = (row: QueueRow): SwarmStore.QueueUse => ({
  key: JSON.parse(row.queue_key),
  scope: JSON.parse(row.scope),
  admitted: Number(row.admitted),
  waiting: Number(row.waiting)
})

/** Selects the ids of the runs that a prune removes. */
export const prunable = (
  prefix: string,
  { before, definition, limit, scope }: SwarmStore.PruneQuery
): { readonly text: string; readonly values: ReadonlyArray<unknown> } => {
  const values: Array<unknown> = [before, limit]
  const bind = (name: string) => `$${values.push(Rows.nameHash(name))}`
  const terms = [
    "finished_at < $1",
    scope !== undefined && `scope_hash = ${bind(scope)}`,
    // Hidden from the planner, which would otherwise sort all of the definition's runs for each batch.
    definition !== undefined && `CASE WHEN definition_hash = ${bind(definition)} THEN true ELSE false END`
  ]
  const where = terms.filter(Boolean).join(" AND ")
  return { text: `SELECT id FROM ${prefix}runs WHERE ${where} ORDER BY finished_at LIMIT $2`, values }
}

export interface PartRow {
  readonly name: string | null
  readonly data: string | null
}

/** The result of `checkpointParts`, from a statement that gives at least one row if the run exists. */
export const toParts =
  (run: RunRef, names: ReadonlyArray<string>) =>
  (rows: ReadonlyArray<PartRow>): Effect.Effect<ReadonlyArray<string | undefined>, RunNotFound> => {
    if (rows.length === 0) return Effect.fail(new RunNotFound(Rows.keyOf(run)))
    const found = new Map(rows.map(({ data, name }) => [name, data]))
    return Effect.succeed(names.map((name) => found.get(name) ?? undefined))
  }

/** Stands in for that statement in a store of version 1, which has no checkpoints and may only be read. */
export const noParts = (prefix: string): string =>
  `SELECT NULL AS name, NULL AS data FROM ${prefix}runs WHERE key_hash = $1 AND uid = $2`

/** The `archive` of a `SwarmStore`. */
export const archive =
  ({ prefix, query }: Pick<Dialect, "prefix" | "query">): SwarmStore.SwarmStore["archive"] =>
  (run, archived) =>
    query(`UPDATE ${prefix}runs SET archived = ${Number(archived)} WHERE key_hash = $1 AND uid = $2 RETURNING id`, [
      Rows.runHash(run),
      run.uid
    ]).pipe(Effect.flatMap((rows) => (rows.length > 0 ? Effect.void : new RunNotFound(Rows.keyOf(run)))))

/** Selects the `AmountRow` of the account whose `accountHash` is `$1`. */
export const accountAmount = (prefix: string): string =>
  `SELECT nano_usd, tokens, model_calls FROM ${prefix}accounts WHERE key_hash = $1`

/** The read of a `BudgetStore`. */
export const readAccount =
  ({ prefix, query }: Pick<Dialect, "prefix" | "query">): BudgetStore.BudgetStore["read"] =>
  (asked) =>
    Effect.map(query<Rows.AmountRow>(accountAmount(prefix), [Rows.accountHash(asked)]), ([row]) => Rows.toAmount(row))

/** One statement that picks the charge to warn about an account, and tells whether it is this one. */
export const warnOnce =
  ({ prefix, query }: Pick<Dialect, "prefix" | "query">): BudgetStore.BudgetStore["warn"] =>
  (asked, id) =>
    query<{ readonly warned_by: string }>(
      `INSERT INTO ${prefix}accounts AS a (key_hash, key, warned_by) VALUES ($1, $2, $3)
       ON CONFLICT (key_hash) DO UPDATE SET warned_by = coalesce(a.warned_by, excluded.warned_by) RETURNING warned_by`,
      [Rows.accountHash(asked), Rows.accountText(asked), id]
    ).pipe(Effect.map(([row]) => row?.warned_by === id))
