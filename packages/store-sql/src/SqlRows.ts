import { type BudgetStore, type RunKey, type RunStatus, SwarmStore } from "@effect-swarm/core"
import * as crypto from "node:crypto"

/** A 64-bit column, in whichever form the driver is set to give it. */
export type Integer = number | bigint | string

/** What an index holds in place of a JSON text, which may be too long for one. */
export const hash = (json: string): Uint8Array => crypto.hash("sha256", json, "buffer")

export const runHash = ({ runId, scope }: RunKey): Uint8Array => hash(JSON.stringify([scope, runId]))

export const nameHash = (name: string): Uint8Array => hash(JSON.stringify(name))

export const accountText = ({ key, period }: BudgetStore.Account): string => JSON.stringify([key, period])

export const accountHash = (account: BudgetStore.Account): Uint8Array => hash(accountText(account))

export const keyOf = ({ runId, scope }: RunKey): RunKey => ({ scope, runId })

/** The columns that `originValues` fills. */
export const originColumns =
  "key_hash, uid, scope, scope_hash, run_id, definition, definition_hash, signature, signature_hash, created_at"

export const originValues = (origin: SwarmStore.HeadOrigin): ReadonlyArray<unknown> => [
  runHash(origin),
  origin.uid,
  JSON.stringify(origin.scope),
  nameHash(origin.scope),
  JSON.stringify(origin.runId),
  JSON.stringify(origin.definition),
  nameHash(origin.definition),
  origin.signature,
  hash(origin.signature),
  origin.createdAt
]

/** The columns that `updateValues` fills. `finished_at` lets prune have an index that other commits leave alone. */
export const updateColumns = "status, updated_at, wake_at, attention, summary, finished_at"

export const updateValues = (head: SwarmStore.HeadUpdate): ReadonlyArray<unknown> => [
  head.status,
  head.updatedAt,
  head.wakeAt,
  Number(head.attention),
  head.summary,
  SwarmStore.isFinished(head.status) ? head.updatedAt : null
]

export interface HeadRow {
  readonly uid: string
  readonly scope: string
  readonly run_id: string
  readonly definition: string
  readonly signature: string
  readonly created_at: Integer
  readonly status: RunStatus
  readonly updated_at: Integer
  readonly wake_at: Integer | null
  readonly attention: Integer
  readonly summary: string
  readonly sequence: Integer
  readonly has_requests: Integer
  readonly archived: Integer
  readonly lease_token: string | null
  readonly expires_in: Integer | null
}

/** The select list of a `HeadRow`, given SQL for the store's clock. */
export const headColumns = (now: string): string =>
  `uid, scope, run_id, definition, signature, created_at, status, updated_at, wake_at, attention, summary, sequence,
   has_requests, archived, lease_token, lease_expires_at - ${now} AS expires_in`

export const toHead = (row: HeadRow): SwarmStore.RunHead => {
  const expiresIn = Number(row.expires_in)
  return {
    uid: row.uid,
    scope: JSON.parse(row.scope),
    runId: JSON.parse(row.run_id),
    definition: JSON.parse(row.definition),
    signature: row.signature,
    createdAt: Number(row.created_at),
    status: row.status,
    updatedAt: Number(row.updated_at),
    wakeAt: row.wake_at === null ? null : Number(row.wake_at),
    attention: Number(row.attention) === 1,
    summary: row.summary,
    sequence: Number(row.sequence),
    hasRequests: Number(row.has_requests) === 1,
    archived: Number(row.archived) === 1,
    lease: row.lease_token !== null && expiresIn > 0 ? { token: row.lease_token, expiresIn } : null
  }
}

export interface AmountRow {
  readonly nano_usd: Integer
  readonly tokens: Integer
  readonly model_calls: Integer
}

export const toAmount = (row: AmountRow | undefined): BudgetStore.Amount => ({
  nanoUsd: Number(row?.nano_usd ?? 0),
  tokens: Number(row?.tokens ?? 0),
  modelCalls: Number(row?.model_calls ?? 0)
})

export const amountValues = (amount: BudgetStore.Amount): ReadonlyArray<number> => [
  amount.nanoUsd,
  amount.tokens,
  amount.modelCalls
]

/** Consecutive events of one commit in one row, a line each. An event without a body has an empty line. */
export interface Segment {
  readonly first: number
  readonly last: number
  readonly data: string
  readonly bodies: string
}

/** The most events in a segment. Reads of stored rows rely on it, so it may never shrink. */
export const segmentEvents = 128

// Reading one body reads its whole segment, so only an event that is alone may be larger.
const segmentLength = 16 * 1024

/** Packs the events that follow a sequence. A row for each would cost more time and space than a small event does. */
export const toSegments = (after: number, events: ReadonlyArray<SwarmStore.StoredEvent>): ReadonlyArray<Segment> => {
  const segments: Array<Segment> = []
  let start = 0
  let length = 0
  const close = (end: number) => {
    const part = events.slice(start, end)
    const data = part.map((event) => event.data).join("\n")
    const bodies = part.map((event) => event.body ?? "").join("\n")
    segments.push({ first: after + start + 1, last: after + end, data, bodies })
    start = end
    length = 0
  }
  events.forEach(({ body = "", data }, index) => {
    const added = data.length + body.length
    if (index > start && (index - start === segmentEvents || length + added > segmentLength)) close(index)
    length += added
  })
  if (start < events.length) close(events.length)
  return segments
}

/** `$1, $2, …`, one for each value. */
export const parameters = (values: ReadonlyArray<unknown>): string => values.map((_, index) => `$${index + 1}`).join()
