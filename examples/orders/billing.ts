import { SqlClient } from "@effect/sql/SqlClient"
import * as Effect from "effect/Effect"

/** Stands in for a payment provider. It logs every request, and acts once for each idempotency key. */
export class Billing extends Effect.Service<Billing>()("Billing", {
  effect: Effect.gen(function* () {
    const sql = yield* SqlClient
    yield* sql`CREATE TABLE IF NOT EXISTS ledger (key text PRIMARY KEY, order_id text NOT NULL, cents integer NOT NULL)`
    return {
      charge: Effect.fn(function* (orderId: string, cents: number, key: string) {
        yield* Effect.log(`Charging order ${orderId}`)
        yield* sql`INSERT INTO ledger VALUES (${key}, ${orderId}, ${cents}) ON CONFLICT DO NOTHING`
      }),
      /** Takes back whatever the order was charged, which may be nothing. */
      reverse: Effect.fn(function* (orderId: string, key: string) {
        yield* Effect.log(`Reversing order ${orderId}`)
        yield* sql`INSERT INTO ledger SELECT ${key}, order_id, -sum(cents) FROM ledger WHERE order_id = ${orderId}
          GROUP BY order_id ON CONFLICT DO NOTHING`
      })
    }
  })
}) {}
