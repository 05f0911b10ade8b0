import type { Runner } from "@effect/cluster/Runner"
import { RunnerStorage } from "@effect/cluster/RunnerStorage"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as FiberMap from "effect/FiberMap"
import * as Layer from "effect/Layer"
import * as Schedule from "effect/Schedule"
import type { DriverSettings } from "../Options.ts"
import { type Client, Door, LinkClosed } from "../wire/Door.ts"
import * as Network from "../wire/Network.ts"
import { insist, Link } from "./Link.ts"

/** The runners that this process can reach. */
export interface Fleet {
  readonly links: Set<Link>
  /** Called when a slot may have come free. */
  onSlot: () => void
  /** Called when a runner joins, starts to leave or is lost. */
  onChange: () => void
}

/** Tells the runner at once, which would otherwise wait for the link to fall silent. */
const hangUp = (client: Client, link: string) =>
  Effect.flatMap(
    Effect.forkDaemon(Effect.interruptible(Effect.ignore(insist(client.Close({ link }), 500)))),
    Fiber.await
  )

/** Opens a link to a runner, and keeps it in the fleet for as long as it lasts. */
const attend = Effect.fnUntraced(function* (fleet: Fleet, { address }: Runner, client: Client, timeout: number) {
  const where = `${address.host}:${address.port}`
  const welcome = yield* Effect.tapError(insist(client.Open({ timeout }), timeout), (error) =>
    error instanceof LinkClosed
      ? Effect.void
      : Effect.logWarning(
          `The runner at ${where} does not answer. If it is alive, check that this machine can reach it there.`
        )
  )
  const link = new Link(welcome, { onSlot: () => fleet.onSlot(), onLeaving: () => fleet.onChange() })
  fleet.links.add(link)
  fleet.onChange()
  const leave = Effect.suspend(() => {
    fleet.links.delete(link)
    fleet.onChange()
    return hangUp(client, welcome.link)
  })
  yield* link.run(client, timeout).pipe(
    Effect.tapError(() => Effect.logWarning(`Lost touch with the runner at ${where}.`)),
    Effect.ensuring(leave)
  )
})

/** Follows the cluster's list of runners until the scope closes. */
export const make = Effect.fnUntraced(function* (settings: DriverSettings) {
  const services = yield* Network.discreetly(Layer.build(Network.driver(settings)))
  const clientOf = yield* Network.discreetly(Effect.provide(Door.client, services))
  const attending = yield* FiberMap.make<string>()
  const fleet: Fleet = { links: new Set(), onSlot: () => {}, onChange: () => {} }
  let listed = Infinity

  const survey = Effect.gen(function* () {
    const runners = yield* Effect.timeout(Context.get(services, RunnerStorage).getRunners, "5 seconds")
    listed = runners.length
    for (const [runner] of runners) {
      const [key = ""] = runner.groups
      const attendance = Effect.ignore(attend(fleet, runner, clientOf(key), settings.runnerTimeout))
      yield* FiberMap.run(attending, key, attendance, { onlyIfMissing: true })
    }
  })
  // Links outlast an outage of the database, and the next survey may succeed.
  const follow = Effect.repeat(Effect.exit(survey), Schedule.spaced(Network.surveyInterval))
  yield* Effect.forkScoped(Effect.interruptible(follow))

  // The runners that are there get time to answer, before any task is said to have none.
  const answered = Effect.repeat(Effect.sleep(5), { until: () => fleet.links.size >= listed })
  yield* Effect.timeoutOption(Effect.interruptible(answered), "2 seconds")
  return fleet
})
