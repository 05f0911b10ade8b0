import * as Config from "effect/Config"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"

/** A real shop would wait for days. */
export class Settings extends Effect.Service<Settings>()("Settings", {
  effect: Config.all({
    paymentTimeout: Config.withDefault(Config.duration("PAYMENT_TIMEOUT"), Duration.seconds(30)),
    coolOff: Config.withDefault(Config.duration("COOL_OFF"), Duration.seconds(3)),
    reportCron: Config.withDefault(Config.string("REPORT_CRON"), "0 2 * * *")
  })
}) {}
