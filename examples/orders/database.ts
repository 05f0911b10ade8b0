import { SqliteStore } from "@effect-swarm/store-sqlite"
import * as SqliteClient from "@effect/sql-sqlite-node/SqliteClient"
import * as Config from "effect/Config"
import * as Layer from "effect/Layer"

const filename = Config.withDefault(Config.nonEmptyString("DATABASE_FILE"), "orders.db")

/** The store is built on the application's own client, so `enqueue` joins that client's transactions. */
export const DatabaseLive = Layer.provideMerge(SqliteStore.layerClient, SqliteClient.layerConfig({ filename }))
