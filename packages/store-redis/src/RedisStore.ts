import {
  BudgetStore,
  type FormatTooNew,
  InvalidInput,
  PermitStore,
  type StoreError,
  SwarmStore
} from "@effect-swarm/core"
import { StoreAddress } from "@effect-swarm/store-connection"
import * as Config from "effect/Config"
import type { ConfigError } from "effect/ConfigError"
import * as Context from "effect/Context"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Redacted from "effect/Redacted"
import type * as Scope from "effect/Scope"
import * as budgets from "./Budgets.ts"
import { borrow, type Client } from "./Clients.ts"
import { connect } from "./Connect.ts"
import type { Connection } from "./Connection.ts"
import * as notices from "./Notices.ts"
import * as permits from "./Permits.ts"
import { prepare } from "./Prepare.ts"
import * as runs from "./Runs.ts"

interface Settings {
  /** Sets this store's keys apart, and picks their slot in a cluster. The default is `effect-swarm`. */
  readonly prefix?: string | undefined
  /** How long to wait for a connection or an answer. The default is 10 seconds. */
  readonly timeout?: Duration.DurationInput | undefined
  /** With false, the store also writes to a server whose settings can lose or evict commits. */
  readonly durable?: boolean | undefined
  /** With false, only a store that exists is opened, and nothing is created. */
  readonly create?: boolean | undefined
}

export interface Options extends Settings {
  /** `redis://` or `rediss://`, of a single server or of any node of a cluster. */
  readonly url: string | Redacted.Redacted
}

export interface ClientOptions extends Settings {
  /** An ioredis `Redis` or `Cluster`, or what node-redis's `createClient` or `createCluster` gives, once connected. */
  readonly client: Client
}

type Stores = SwarmStore.SwarmStore | BudgetStore.BudgetStore | PermitStore.PermitStore

type OpenError = StoreError | FormatTooNew | InvalidInput

const defaultPrefix = "effect-swarm"

const make = (
  { create = true, durable = true, prefix = defaultPrefix, timeout = "10 seconds" }: Settings,
  open: (timeout: number) => Effect.Effect<Connection, OpenError, Scope.Scope>
) =>
  Layer.scopedContext(
    Effect.gen(function* () {
      if (typeof prefix !== "string" || !/^[\w.:/-]{1,128}$/.test(prefix)) {
        return yield* new InvalidInput({
          message: "A Redis prefix must be 1 to 128 letters, digits or any of _ . : / -. The store adds the braces."
        })
      }
      const millis = Option.match(Duration.decodeUnknown(timeout), { onNone: () => 0, onSome: Duration.toMillis })
      if (millis <= 0) {
        return yield* new InvalidInput({
          message: 'The Redis timeout must be a positive duration, such as "10 seconds".'
        })
      }

      const connection = yield* open(millis)
      const server = yield* prepare(connection, { create, durable, prefix, timeout: millis })
      const watching = yield* notices.make(connection, server, millis)
      return Context.make(SwarmStore.SwarmStore, runs.make(server, watching)).pipe(
        Context.add(BudgetStore.BudgetStore, budgets.make(server)),
        Context.add(PermitStore.PermitStore, permits.make(server))
      )
    })
  )

/** Keeps runs, budgets and permits in Redis 7 or later, or Valkey, over connections of its own. */
export const layer = (options: Options): Layer.Layer<Stores, OpenError> => {
  const { url, ...settings } = { ...options }
  return Layer.unwrapEffect(
    StoreAddress.parseAs("redis", Redacted.isRedacted(url) ? Redacted.value(url) : url).pipe(
      Effect.mapError((reason) => new InvalidInput({ message: `The Redis store's URL ${reason}` })),
      // Runs that were stored through such a URL are under the default prefix, so neither can be assumed.
      Effect.filterOrFail(
        ({ prefix = defaultPrefix }) => settings.prefix !== undefined || prefix === defaultPrefix,
        () =>
          new InvalidInput({
            message: `The Redis store's URL has ?prefix=, which only the command reads. Give the layer the \`prefix\` option, whose default is "${defaultPrefix}".`
          })
      ),
      Effect.map((address) =>
        make({ ...settings, durable: settings.durable ?? address.durable }, (timeout) => connect(address.url, timeout))
      )
    )
  )
}

/** Like `layer`, with the options read from `Config`. */
export const layerConfig = (options: Config.Config.Wrap<Options>): Layer.Layer<Stores, OpenError | ConfigError> =>
  Layer.unwrapEffect(Effect.map(Config.unwrap(options), layer))

/** Like `layer`, on the application's client, which it leaves open. Change notices use duplicates of that client. */
export const layerClient = (options: ClientOptions): Layer.Layer<Stores, OpenError> => {
  const { client, ...settings } = { ...options }
  return typeof client?.duplicate === "function"
    ? make(settings, (timeout) => borrow(client, timeout))
    : Layer.fail(new InvalidInput({ message: "RedisStore.layerClient needs a `client` of ioredis or node-redis." }))
}
