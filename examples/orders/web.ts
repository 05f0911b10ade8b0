import * as NodeHttpServer from "@effect/platform-node/NodeHttpServer"
import * as HttpApiBuilder from "@effect/platform/HttpApiBuilder"
import { Conflict, NotFound } from "@effect/platform/HttpApiError"
import * as HttpServer from "@effect/platform/HttpServer"
import { SqlClient } from "@effect/sql/SqlClient"
import * as Config from "effect/Config"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { createServer } from "node:http"
import { Api } from "./api.ts"
import { Order, Orders } from "./orders.ts"
import { scope, Shop } from "./shop.ts"

const keyOf = (orderId: string) => ({ scope, runId: orderId })

/** The row and the run commit together, or neither does. Placing the same order again changes nothing. */
const place = Effect.fn(function* (id: string, order: Order) {
  const [sql, orders, shop] = yield* Effect.all([SqlClient, Orders, Shop])
  const tasks = [Shop.task({ id: "fulfil", reducer: "fulfil", input: order })]
  const enqueue = shop.enqueue({ ...keyOf(id), tasks, labels: { customer: order.customer }, ifExists: "resume" })
  yield* sql.withTransaction(Effect.all([enqueue, orders.add(id, order)]))
})

const read = Effect.fn(function* (id: string) {
  const [orders, shop] = yield* Effect.all([Orders, Shop])
  const row = yield* orders.get(id)
  const steps = yield* shop.steps(keyOf(id), "fulfil")
  return { ...row, steps: Object.fromEntries(steps.map(({ name, status }) => [name, status])) }
})

const list = Effect.fn(function* (customer: string) {
  const { items } = yield* (yield* Shop).list({ scope, labels: { customer } })
  return items.map(({ runId }) => runId)
})

const cancel = Effect.fn(function* (id: string) {
  yield* (yield* Shop).cancel(keyOf(id))
})

/** The value waits in the journal if it is early, and an event that is delivered twice is one value. */
const paid = Effect.fn(function* (orderId: string, eventId: string, receipt: string) {
  yield* (yield* Shop).send(keyOf(orderId), "paid", { receipt }, { requestId: eventId })
})

const answered = Effect.catchAll((error: { readonly _tag: string }): Effect.Effect<never, Conflict | NotFound> => {
  if (["RunNotFound", "NoSuchElementException"].includes(error._tag)) return new NotFound()
  return ["RunExists", "RunFinished", "RequestRefused"].includes(error._tag) ? new Conflict() : Effect.die(error)
})

const Handlers = HttpApiBuilder.group(Api, "orders", (handlers) =>
  handlers
    .handle("place", ({ path, payload }) => answered(place(path.id, payload)))
    .handle("read", ({ path }) => answered(read(path.id)))
    .handle("list", ({ path }) => answered(list(path.id)))
    .handle("cancel", ({ path }) => answered(cancel(path.id)))
    .handle("paid", ({ payload }) => answered(paid(payload.orderId, payload.eventId, payload.receipt)))
)

const address = { host: Config.succeed("127.0.0.1"), port: Config.withDefault(Config.integer("PORT"), 3000) }

/** It never drives a run, so it needs neither the payment provider nor a model. */
export const WebLive = HttpServer.withLogAddress(HttpApiBuilder.serve()).pipe(
  Layer.provide(Layer.provide(HttpApiBuilder.api(Api), Handlers)),
  Layer.provide([Shop.layerClientOnly, Orders.Default, NodeHttpServer.layerConfig(createServer, address)])
)
