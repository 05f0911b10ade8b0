import { PgStore } from "@effect-swarm/store-pg"
import { afterAll, beforeAll, describe } from "@effect/vitest"
import { hasPostgres, runSql, testDatabase } from "../../../test-support/postgres.ts"
import { behaviour } from "./behaviour/index.ts"

describe.runIf(hasPostgres())("on Postgres", () => {
  let database
  const schemas = []
  beforeAll(async () => {
    database = await testDatabase()
  })
  afterAll(async () => {
    for (const schema of schemas) await runSql(database.url, `DROP SCHEMA IF EXISTS ${schema} CASCADE`)
    await database.stop()
  })

  behaviour(() => {
    schemas.push(`${database.schema}_${schemas.length}`)
    return PgStore.layer({ url: database.url, schema: schemas.at(-1) })
  })
})
