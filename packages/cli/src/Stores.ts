import type { BudgetStore, SwarmStore } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { CommandError } from "./CommandError.ts"
import { masked } from "./Screen.ts"

type Store =
  | { readonly kind: "sqlite"; readonly path: string }
  | { readonly kind: "postgres"; readonly url: string; readonly schema: string | undefined }
  | { readonly kind: "redis"; readonly url: string; readonly prefix: string | undefined }

export const locationOf = (flag: string | undefined): string =>
  flag ?? (process.env.EFFECT_SWARM_STORE || ".swarm/swarm.db")

/** Takes a parameter of ours out of a URL, and leaves the rest for the store to judge. */
const without = (url: string, name: string) => {
  const at = url.lastIndexOf("?")
  const query = new URLSearchParams(at < 0 ? "" : url.slice(at))
  const value = query.get(name) ?? undefined
  query.delete(name)
  return { url: value === undefined ? url : `${url.slice(0, at)}${query.size > 0 ? `?${query}` : ""}`, value }
}

export const parse = (flag: string | undefined): Effect.Effect<Store, CommandError> => {
  const location = locationOf(flag)
  if (/^postgres(ql)?:\/\//.test(location)) {
    const { url, value } = without(location, "schema")
    return Effect.succeed({ kind: "postgres", url, schema: value })
  }
  if (/^rediss?:\/\//.test(location)) {
    const { url, value } = without(location, "prefix")
    return Effect.succeed({ kind: "redis", url, prefix: value })
  }
  const scheme = /^\s*([a-z][\w+.-]+):\//i.exec(location)?.[1]
  if (scheme === undefined && location !== "") return Effect.succeed({ kind: "sqlite", path: location })
  return new CommandError({
    message: `--store takes a file's path, or a URL that starts with postgres://, redis:// or rediss://. This one ${
      scheme === undefined ? "is empty" : `starts with "${masked(scheme)}:"`
    }.`
  })
}

const load = async (store: Store) => {
  if (store.kind === "sqlite") return (await import("@effect-swarm/store-sqlite")).SqliteStore.layer(store)
  if (store.kind === "postgres") return (await import("@effect-swarm/store-pg")).PgStore.layer(store)
  return (await import("@effect-swarm/store-redis")).RedisStore.layer({ url: store.url, prefix: store.prefix })
}

/** The store that `--store` names. Only that store's package is loaded. */
export const layer = (flag: string | undefined): Layer.Layer<SwarmStore.SwarmStore | BudgetStore.BudgetStore, Error> =>
  Layer.unwrapEffect(Effect.flatMap(parse(flag), (store) => Effect.promise(() => load(store))))
