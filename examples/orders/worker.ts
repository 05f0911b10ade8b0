import { Worker } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { Billing } from "./billing.ts"
import { Orders } from "./orders.ts"
import { Settings } from "./settings.ts"
import { OfflineModel, Shipping } from "./shipping.ts"
import { scope, Shop } from "./shop.ts"

/** Every worker does this as it starts. There is still one schedule, and each tick has one run. */
const scheduleReport = Effect.gen(function* () {
  const [shop, { reportCron: cron }] = yield* Effect.all([Shop, Settings])
  const tasks = [Shop.task({ id: "report", reducer: "report" })]
  yield* shop.schedule({ scope, scheduleId: "nightly-report", cron, timeZone: "Europe/Paris", tasks })
})

export const WorkerLive = Layer.merge(Worker.layer([Shop, Shipping]), Layer.effectDiscard(scheduleReport)).pipe(
  Layer.provide(Shop.layer),
  Layer.provide([Billing.Default, Orders.Default, Settings.Default, OfflineModel])
)
