import { SqlClient } from "@effect/sql/SqlClient"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"

export const Id = Schema.String.pipe(Schema.pattern(/^[\w-]{1,64}$/))

export const Order = Schema.Struct({
  customer: Id,
  item: Schema.NonEmptyString.pipe(Schema.maxLength(200)),
  cents: Schema.Int.pipe(Schema.positive())
})

export type Order = typeof Order.Type

export const Row = Schema.Struct({ ...Order.fields, status: Schema.String, carrier: Schema.NullOr(Schema.String) })

/** The application's own table. */
export class Orders extends Effect.Service<Orders>()("Orders", {
  effect: Effect.gen(function* () {
    const sql = yield* SqlClient
    yield* sql`CREATE TABLE IF NOT EXISTS orders (
      id text PRIMARY KEY, customer text NOT NULL, item text NOT NULL, cents integer NOT NULL,
      status text NOT NULL DEFAULT 'open', carrier text
    )`
    return {
      add: (id: string, order: Order) => sql`INSERT INTO orders ${sql.insert({ id, ...order })} ON CONFLICT DO NOTHING`,
      get: (id: string) => Effect.head(sql<typeof Row.Type>`SELECT * FROM orders WHERE id = ${id}`),
      close: (id: string, status: string, carrier: string | null) =>
        sql`UPDATE orders SET status = ${status}, carrier = ${carrier} WHERE id = ${id}`,
      totals: sql<{ status: string; count: number }>`SELECT status, count(*) AS count FROM orders GROUP BY status`
    }
  })
}) {}
