import { StoreSuite } from "@effect-swarm/testing"
import { afterAll, beforeAll, describe, it } from "@effect/vitest"
import { Layer } from "effect"
import { canStartPgBouncer, startPgBouncer } from "../../../test-support/pgbouncer.ts"
import { canStartPostgres, hasPostgres, startPostgres, testDatabase } from "../../../test-support/postgres.ts"
import { PgStore } from "../src/index.ts"

describe.runIf(hasPostgres())("on Postgres", () => {
  let database
  beforeAll(async () => void (database = await testDatabase()))
  afterAll(() => database?.stop())
  StoreSuite.register({ layer: Layer.suspend(() => PgStore.layer(database)), test: it })
})

describe.runIf(canStartPostgres("the PgBouncer tests") && canStartPgBouncer())(
  "through PgBouncer in transaction mode",
  () => {
    let server, bouncer
    beforeAll(async () => {
      server = await startPostgres()
      bouncer = await startPgBouncer(server.url)
    })
    afterAll(async () => {
      await bouncer?.stop()
      await server?.stop()
    })
    const schema = `An "odd" $$ schema'; --`
    StoreSuite.register({ layer: Layer.suspend(() => PgStore.layer({ url: bouncer.url, schema })), test: it })
  }
)
