import type { EngineName } from "./engines.ts"
import type { Spreads } from "./spread.ts"
import { type StoreName, storeNames } from "./stores.ts"

export type ByEngine = Partial<Record<EngineName, Spreads>>

export interface Results {
  readonly machine: string
  readonly stores: Partial<Record<StoreName, ByEngine>>
  readonly suites: Record<string, Spreads>
}

const storeTitles: Record<StoreName, string> = {
  memory: "Memory",
  sqlite: "SQLite",
  postgres: "Postgres",
  redis: "Redis"
}

export const storesIn = ({ stores }: Results) =>
  storeNames.flatMap((store) => (stores[store] ? [{ store, title: storeTitles[store], engines: stores[store] }] : []))
