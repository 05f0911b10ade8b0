import { Reducer, Swarm } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { Billing } from "./billing.ts"
import { Order } from "./orders.ts"
import { Settings } from "./settings.ts"
import { Shipping } from "./shipping.ts"

export const Payment = Schema.Struct({ receipt: Schema.NonEmptyString.pipe(Schema.maxLength(200)) })

/** After a wait or a crash it runs again from the top, and each step and wait that is on record gives its stored result. */
export const fulfil = Reducer.make({
  input: Order,
  execute: (_, { input: order, receive, runChild, runId: orderId, sleep, step }) =>
    Effect.gen(function* () {
      const [billing, { coolOff, paymentTimeout }] = yield* Effect.all([Billing, Settings])

      // The provider honours the key, so a step that a crash cut off may simply run again.
      yield* step("charge", ({ idempotencyKey }) => billing.charge(orderId, order.cents, idempotencyKey), {
        idempotent: true
      })

      const payment = yield* receive("paid", { schema: Payment, timeout: paymentTimeout }).pipe(
        Effect.asSome,
        Effect.catchTag("ReceiveTimeout", () => Effect.succeedNone)
      )
      if (Option.isNone(payment)) {
        yield* step("reverse", ({ idempotencyKey }) => billing.reverse(orderId, idempotencyKey), { idempotent: true })
        return { status: "unpaid", carrier: null }
      }

      yield* sleep("cool-off", coolOff)

      const dispatch = Shipping.task({ id: "dispatch", agent: "dispatcher", prompt: order.item })
      const shipping = yield* runChild("ship", Shipping, { tasks: [dispatch], budget: { modelCalls: 3 } })
      const shipment = Swarm.outputOf(shipping, dispatch)
      if (!shipment) return yield* Effect.fail(new Error(`Shipping ended as ${shipping.run.status}.`))
      return { status: "shipped", carrier: shipment.carrier }
    })
})
