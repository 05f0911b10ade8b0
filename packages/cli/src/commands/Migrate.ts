import * as Command from "@effect/cli/Command"
import * as Effect from "effect/Effect"
import * as Flags from "../flags/Flags.ts"
import * as Stores from "../stores/Stores.ts"
import { refuse } from "../terminal/CommandError.ts"
import * as Screen from "../terminal/Screen.ts"

const flags = {
  store: Flags.store,
  json: Flags.json,
  grantTo: Flags.text("grant-to", "ROLE", "A Postgres role that may then use the store.")
}

export const command = Command.make("migrate", flags, ({ grantTo, json, store: flag }) =>
  Effect.gen(function* () {
    const store = yield* Stores.parse(flag)
    if (store.kind === "postgres") {
      const { PgStore } = yield* Effect.promise(() => import("@effect-swarm/store-pg"))
      yield* PgStore.migrate({ url: store.url, schema: store.schema, grantTo })
    } else if (grantTo !== undefined) return yield* refuse("--grant-to is for a postgres:// store.")
    else yield* Effect.provide(Stores.checkWritable, Stores.layer(flag))
    yield* Screen.report(json, { store: store.shown }, [Screen.oneLine(`The store at ${store.shown} is up to date.`)])
  })
)
