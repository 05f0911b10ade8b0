import { StoreSuite } from "@effect-swarm/testing"
import { SqliteClient } from "@effect/sql-sqlite-node"
import { afterAll, describe, it } from "@effect/vitest"
import { Layer, String } from "effect"
import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { SqliteStore } from "../src/index.ts"

const folder = mkdtempSync(join(tmpdir(), "swarm-sqlite-"))
afterAll(() => rmSync(folder, { recursive: true }))

describe("on its own file", () =>
  StoreSuite.register({ layer: SqliteStore.layer({ path: join(folder, "own.db") }), test: it }))

describe("on the application's client, which renames columns", () => {
  const client = SqliteClient.layer({ filename: join(folder, "app.db"), transformResultNames: String.snakeToCamel })
  StoreSuite.register({ layer: Layer.provide(SqliteStore.layerClient, client), test: it })
})
