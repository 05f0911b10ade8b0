import { type BudgetStore, type PermitStore, SwarmStore } from "@effect-swarm/core"
import { StoreAddress } from "@effect-swarm/store-connection"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Layer from "effect/Layer"
import { existsSync } from "node:fs"
import { CommandError } from "../terminal/CommandError.ts"
import * as Identity from "./Identity.ts"

export const defaultPath = ".swarm/swarm.db"

const givenBy = (flag: string | undefined) => flag ?? process.env.EFFECT_SWARM_STORE

export const parse = (flag: string | undefined): Effect.Effect<StoreAddress.StoreAddress, CommandError> =>
  Either.mapLeft(
    StoreAddress.parse(givenBy(flag) ?? defaultPath),
    (reason) => new CommandError({ message: `${flag === undefined ? "EFFECT_SWARM_STORE" : "--store"} ${reason}` })
  )

/** The value of `--store` without its password. */
export const shown = (flag: string): string =>
  Either.match(StoreAddress.parse(flag), { onLeft: () => StoreAddress.mask(flag), onRight: (store) => store.shown })

/** Whether no store is named, and nothing has been run in this folder. */
export const isUnused = (flag: string | undefined): boolean => givenBy(flag) === undefined && !existsSync(defaultPath)

interface Access {
  readonly create: boolean
  /** For SQLite. The others are migrated only where they may be created. */
  readonly migrate?: boolean
}

const load = async (store: StoreAddress.StoreAddress, { create, migrate }: Access) => {
  switch (store.kind) {
    case "sqlite":
      return (await import("@effect-swarm/store-sqlite")).SqliteStore.layer({ path: store.path, create, migrate })
    case "postgres":
      return (await import("@effect-swarm/store-pg")).PgStore.layer({
        url: store.url,
        schema: store.schema,
        durable: store.durable,
        migrate: create
      })
    case "redis": {
      const { durable, prefix, url } = store
      return (await import("@effect-swarm/store-redis")).RedisStore.layer({ url, prefix, durable, create })
    }
  }
}

export type Open = (
  flag: string | undefined
) => Layer.Layer<SwarmStore.SwarmStore | BudgetStore.BudgetStore | PermitStore.PermitStore, Error>

const open = (flag: string | undefined, access: Access): ReturnType<Open> =>
  Layer.unwrapEffect(
    Effect.gen(function* () {
      const store = yield* parse(flag)
      const identity = Layer.sync(Identity.Identity, () => Identity.of(store))
      return Layer.provideMerge(identity, yield* Effect.promise(() => load(store, access)))
    })
  )

/** The store that `--store` names, created if it is missing. Only that store's package is loaded. */
export const layer: Open = (flag) => open(flag, { create: true })

/** The same for a command that only reads or steers, and so creates nothing. */
export const existing: Open = (flag) => open(flag, { create: false })

/** The same, but a store of an older release is not migrated, which would shut that release out. */
export const asItIs: Open = (flag) => open(flag, { create: false, migrate: false })

/** Fails unless the store takes writes. One that would refuse them still opens, so this tries a prune of nothing. */
export const checkWritable = Effect.flatMap(SwarmStore.SwarmStore, (store) => store.prune({ before: 0, limit: 1 }))
