import { DBOS } from "@dbos-inc/dbos-sdk"
import { freshName } from "../../stores.ts"

// Its migrations use pg in a way that draws a warning.
process.noDeprecation = true

/** An empty schema, with the telemetry off. */
export const configure = (address: string): void =>
  DBOS.setConfig({
    name: "bench",
    systemDatabaseUrl: address,
    systemDatabaseSchemaName: freshName(),
    enableOTLP: false,
    tracingEnabled: false,
    runAdminServer: false,
    logLevel: "error"
  })
