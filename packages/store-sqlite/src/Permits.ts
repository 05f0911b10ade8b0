import { PermitStore } from "@effect-swarm/core"
import { SqlRows } from "@effect-swarm/store-sql"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { type Database, inSnapshot, type Session } from "./Database.ts"

type Tables = PermitStore.Tables

type OfKeys = "key" | "putKey" | "removeKey" | "dueKeys"

const digest = (text: string) => Buffer.from(SqlRows.nameHash(text)).toString("base64url")

/** Selects the JSON of tickets or of keys. */
const load = <A>({ query }: Session, from: string, ...values: ReadonlyArray<unknown>): ReadonlyArray<A> =>
  query<{ readonly data: string }>(`SELECT data FROM effect_swarm_${from}`, values).map(({ data }) => JSON.parse(data))

const ticketsOf = (session: Session): Omit<Tables, "digest" | OfKeys> => {
  const { query } = session
  const where = (clauses: string, ...values: ReadonlyArray<unknown>) =>
    load<PermitStore.StoredTicket>(session, `tickets WHERE ${clauses}`, ...values)
  const lastBelow = (serial: number) => where("serial < $1 ORDER BY serial DESC LIMIT 1", serial)[0]?.serial
  return {
    nextSerial: () =>
      Math.max(lastBelow(PermitStore.headStart) ?? 0, (lastBelow(0) ?? -Infinity) + PermitStore.headStart) + 1,
    ticket: (id) => where("id = $1", id)[0],
    putTicket: (ticket) => {
      const { expiresAt, id, line, run, serial, state } = ticket
      query(
        `INSERT INTO effect_swarm_tickets (serial, id, uid, line_hash, scope_hash, expires_at, data)
         VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT DO UPDATE SET line_hash = $4, expires_at = $6, data = $7`,
        [
          serial,
          id,
          run.uid,
          state === "waiting" ? digest(line) : null,
          digest(run.scope),
          expiresAt,
          JSON.stringify(ticket)
        ]
      )
    },
    removeTicket: ({ serial }) => void query("DELETE FROM effect_swarm_tickets WHERE serial = $1", [serial]),
    firstWaiting: (key, turn = "") =>
      where("line_hash = $1 AND scope_hash > $2 ORDER BY scope_hash, serial LIMIT 1", key, turn)[0],
    expired: (now, limit) => where("expires_at <= $1 ORDER BY expires_at, serial LIMIT $2", now, limit),
    expiring: () => where("expires_at IS NOT NULL ORDER BY expires_at"),
    waiting: () =>
      query<{ readonly data: string; readonly count: SqlRows.Integer }>(
        "SELECT data, count(*) AS count FROM effect_swarm_tickets WHERE line_hash IS NOT NULL GROUP BY line_hash, scope_hash"
      ).map(({ count, data }) => {
        const { line, run }: PermitStore.StoredTicket = JSON.parse(data)
        return { line, scope: run.scope, count: Number(count) }
      })
  }
}

const keysOf = (session: Session): Pick<Tables, OfKeys> => ({
  key: (hash) => load<PermitStore.StoredKey>(session, "limits WHERE key_hash = $1", hash)[0],
  putKey: (key, lookAt) =>
    void session.query(
      `INSERT INTO effect_swarm_limits (key_hash, look_at, data) VALUES ($1, $2, $3)
       ON CONFLICT DO UPDATE SET look_at = $2, data = $3`,
      [key.digest, lookAt, JSON.stringify(key)]
    ),
  removeKey: (key) => void session.query("DELETE FROM effect_swarm_limits WHERE key_hash = $1", [key.digest]),
  dueKeys: (now, limit) => load(session, "limits WHERE look_at <= $1 ORDER BY look_at LIMIT $2", now, limit)
})

const tablesOf = (session: Session): Tables => ({ digest, ...ticketsOf(session), ...keysOf(session) })

const rulesOf = (session: Session) => PermitStore.makeRules(tablesOf(session), session.now)

const hasWork = (session: Session) => {
  const { dueKeys, expired } = tablesOf(session)
  return expired(session.now, 1).length + dueKeys(session.now, 1).length > 0
}

/** A dead worker can leave tickets of a finished run, and they hold its names and keys. `runs` is a JSON array of ids. */
export const withdrawTickets = (session: Session, runs: string): void =>
  load<PermitStore.StoredTicket>(
    session,
    "tickets WHERE uid IN (SELECT uid FROM effect_swarm_runs WHERE id IN (SELECT value FROM json_each($1)))",
    runs
  ).forEach(rulesOf(session).withdraw)

export const make = ({ use, write }: Database, version: number): PermitStore.PermitStore => ({
  exchange: Effect.fnUntraced(function* (operations) {
    if (operations.length === 0 && (version < 2 || !(yield* use(hasWork)))) return { standings: [], offers: [] }
    return yield* write((session) => Either.right(rulesOf(session).exchange(operations)))
  }),

  keys: (scopes) =>
    version < 2 ? Effect.succeed([]) : use((session) => inSnapshot(session, () => rulesOf(session).keys(scopes)))
})
