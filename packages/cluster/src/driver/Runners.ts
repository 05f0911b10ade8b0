import type { Runner } from "@effect/cluster/Runner"
import { RunnerStorage } from "@effect/cluster/RunnerStorage"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as FiberMap from "effect/FiberMap"
import * as Layer from "effect/Layer"
import * as Schedule from "effect/Schedule"
import type { DriverSettings } from "../Options.ts"
import { type Client, RunnerRpc, LinkClosed } from "../wire/RunnerRpc.ts"
import * as Network from "../wire/Network.ts"
import { callWithRetry, Link } from "./Link.ts"

/** The runners that this process can reach. */
export interface Runners {
  readonly links: Set<Link>
  /** Called when a slot may have come free. */
  onSlot: () => void
  /** Called when a runner joins, starts to leave or is lost. */
  onChange: () => void
}

/** Tells the runner at once, which would otherwise wait for the link to fall silent. */
const closeLink = (client: Client, link: string) =>
  Effect.flatMap(
    Effect.forkDaemon(Effect.interruptible(Effect.ignore(callWithRetry(client.Close({ link }), 500)))),
    Fiber.await
  )

/** Opens a link to a runner, and keeps it among the `links` for as long as it lasts. */
const connect = Effect.fnUntraced(function* (runners: Runners, { address }: Runner, client: Client, timeout: number) {
  const where = `${address.host}:${address.port}`
  const handshake = yield* Effect.tapError(callWithRetry(client.Open({ timeout }), timeout), (error) =>
    error instanceof LinkClosed
      ? Effect.void
      : Effect.logWarning(
          `The runner at ${where} does not answer. If it is alive, check that this machine can reach it there.`
        )
  )
  const link = new Link(handshake, { onSlot: () => runners.onSlot(), onLeaving: () => runners.onChange() })
  runners.links.add(link)
  runners.onChange()
  const leave = Effect.suspend(() => {
    runners.links.delete(link)
    runners.onChange()
    return closeLink(client, handshake.link)
  })
  yield* link.run(client, timeout).pipe(
    Effect.tapError(() => Effect.logWarning(`Lost touch with the runner at ${where}.`)),
    Effect.ensuring(leave)
  )
})

/** Follows the cluster's list of runners until the scope closes. */
export const make = Effect.fnUntraced(function* (settings: DriverSettings) {
  const services = yield* Network.withoutTelemetry(Layer.build(Network.driver(settings)))
  const clientOf = yield* Network.withoutTelemetry(Effect.provide(RunnerRpc.client, services))
  const connections = yield* FiberMap.make<string>()
  const runners: Runners = { links: new Set(), onSlot: () => {}, onChange: () => {} }
  let listed = Infinity

  const refresh = Effect.gen(function* () {
    const rows = yield* Effect.timeout(Context.get(services, RunnerStorage).getRunners, "5 seconds")
    listed = rows.length
    for (const [runner] of rows) {
      const [key = ""] = runner.groups
      const connection = Effect.ignore(connect(runners, runner, clientOf(key), settings.runnerTimeout))
      yield* FiberMap.run(connections, key, connection, { onlyIfMissing: true })
    }
  })
  // Links outlast an outage of the database, and the next refresh may succeed.
  const follow = Effect.repeat(Effect.exit(refresh), Schedule.spaced(Network.refreshInterval))
  yield* Effect.forkScoped(Effect.interruptible(follow))

  // The runners that are there get time to answer, before any task is said to have none.
  const answered = Effect.repeat(Effect.sleep(5), { until: () => runners.links.size >= listed })
  yield* Effect.timeoutOption(Effect.interruptible(answered), "2 seconds")
  return runners
})
