import { SqlClient } from "@effect/sql/SqlClient"
import * as Effect from "effect/Effect"

interface Ticket {
  readonly question: string
  readonly answer: string | null
}

/** The application's own table. The same SQL runs on SQLite and Postgres. */
export class Tickets extends Effect.Service<Tickets>()("Tickets", {
  effect: Effect.gen(function* () {
    const sql = yield* SqlClient
    yield* sql`CREATE TABLE IF NOT EXISTS tickets (id text PRIMARY KEY, question text NOT NULL, answer text)`
    return {
      add: (id: string, question: string) =>
        sql`INSERT INTO tickets (id, question) VALUES (${id}, ${question}) ON CONFLICT DO NOTHING`,
      answer: (id: string, answer: string) => sql`UPDATE tickets SET answer = ${answer} WHERE id = ${id}`,
      get: (id: string) => Effect.head(sql<Ticket>`SELECT question, answer FROM tickets WHERE id = ${id}`)
    }
  })
}) {}
