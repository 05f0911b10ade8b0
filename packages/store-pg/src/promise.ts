import { toPromise } from "@effect-swarm/core/internal"
import * as PgStore from "./PgStore.ts"

/** Creates or updates the schema ahead of a deploy. It rejects with `StoreError` or `FormatTooNew`. */
export const migrate = (options: PgStore.MigrateOptions): Promise<void> => toPromise(PgStore.migrate(options))
