import * as Schema from "effect/Schema"

export const Ticket = Schema.Struct({ orderId: Schema.String, complaint: Schema.String })

export const Order = Schema.Struct({ id: Schema.String, item: Schema.String, cents: Schema.Int })

export const Refund = Schema.Struct({ orderId: Schema.String, cents: Schema.Int.pipe(Schema.positive()) })
export type Refund = typeof Refund.Type

export const orders: ReadonlyArray<typeof Order.Type> = [
  { id: "A-1001", item: "teapot", cents: 4200 },
  { id: "A-1002", item: "desk lamp", cents: 8950 }
]
