import * as HttpApi from "@effect/platform/HttpApi"
import * as HttpApiEndpoint from "@effect/platform/HttpApiEndpoint"
import { Conflict, NotFound } from "@effect/platform/HttpApiError"
import * as HttpApiGroup from "@effect/platform/HttpApiGroup"
import { Accepted, param } from "@effect/platform/HttpApiSchema"
import * as Schema from "effect/Schema"
import { Payment } from "./fulfil.ts"
import { Id, Order, Row } from "./orders.ts"

const id = param("id", Id)

const Progress = Schema.Struct({ ...Row.fields, steps: Schema.Record({ key: Schema.String, value: Schema.String }) })

const PaymentEvent = Schema.Struct({ eventId: Id, orderId: Id, ...Payment.fields })

export const Api = HttpApi.make("shop").add(
  HttpApiGroup.make("orders")
    .add(HttpApiEndpoint.put("place")`/orders/${id}`.setPayload(Order).addSuccess(Accepted))
    .add(HttpApiEndpoint.get("read")`/orders/${id}`.addSuccess(Progress))
    .add(HttpApiEndpoint.del("cancel")`/orders/${id}`.addSuccess(Accepted))
    .add(HttpApiEndpoint.get("list")`/customers/${id}/orders`.addSuccess(Schema.Array(Schema.String)))
    .add(HttpApiEndpoint.post("paid")`/webhooks/payment`.setPayload(PaymentEvent).addSuccess(Accepted))
    .addError(Conflict)
    .addError(NotFound)
)
