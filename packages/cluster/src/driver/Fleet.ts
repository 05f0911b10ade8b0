import type { Runner } from "@effect/cluster/Runner"
import { RunnerStorage } from "@effect/cluster/RunnerStorage"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as FiberMap from "effect/FiberMap"
import * as Layer from "effect/Layer"
import * as Schedule from "effect/Schedule"
import type { DriverSettings } from "../Options.ts"
import { type Client, Door } from "../wire/Door.ts"
import * as Network from "../wire/Network.ts"
import { insist, Link } from "./Link.ts"

/** The runners that this process can reach. */
export class Fleet {
  readonly links = new Set<Link>()
  /** False until the runners that were there at the start have had time to answer. */
  isKnown = false
  /** Called when a slot may have come free. */
  onSlot = (): void => {}
  /** Called when a runner joins, starts to leave or is lost. */
  onChange = (): void => {}
}

/** How long a runner that is listed at the start may take to answer, before tasks are said to have none. */
const firstAnswer = 2000

/** Tells the runner at once, which would otherwise wait for the link to fall silent. */
const hangUp = (client: Client, link: string) =>
  Effect.flatMap(
    Effect.forkDaemon(Effect.interruptible(Effect.ignore(insist(client.Close({ link }), 500)))),
    Fiber.await
  )

/** Opens a link to a runner, and keeps it in the fleet for as long as it lasts. */
const attend = Effect.fnUntraced(function* (fleet: Fleet, { address }: Runner, client: Client, timeout: number) {
  const welcome = yield* insist(client.Open({ timeout }), timeout)
  const link = new Link(welcome, { onSlot: () => fleet.onSlot(), onLeaving: () => fleet.onChange() })
  fleet.links.add(link)
  fleet.onChange()
  const leave = Effect.suspend(() => {
    fleet.links.delete(link)
    fleet.onChange()
    return hangUp(client, welcome.link)
  })
  yield* link.run(client, timeout).pipe(
    Effect.tapError(() => Effect.logWarning(`Lost touch with the runner at ${address.host}:${address.port}.`)),
    Effect.ensuring(leave)
  )
})

/** Follows the cluster's list of runners until the scope closes. */
export const make = Effect.fnUntraced(function* (settings: DriverSettings) {
  const services = yield* Network.discreetly(Layer.build(Network.driver(settings)))
  const clientOf = yield* Network.discreetly(Effect.provide(Door.client, services))
  const attending = yield* FiberMap.make<string>()
  const fleet = new Fleet()

  const survey = Effect.gen(function* () {
    const runners = yield* Effect.timeout(Context.get(services, RunnerStorage).getRunners, "5 seconds")
    for (const [runner] of runners) {
      const [key = ""] = runner.groups
      const attendance = Effect.ignore(attend(fleet, runner, clientOf(key), settings.runnerTimeout))
      yield* FiberMap.run(attending, key, attendance, { onlyIfMissing: true })
    }
    if (fleet.isKnown || fleet.links.size < runners.length) return
    yield* known
  })
  const known = Effect.sync(() => {
    fleet.isKnown = true
    fleet.onChange()
  })

  // Links outlast an outage of the database, and the next survey may succeed.
  const follow = Effect.repeat(Effect.exit(survey), Schedule.spaced(Network.surveyInterval))
  yield* Effect.forkScoped(Effect.interruptible(follow))
  yield* Effect.forkScoped(Effect.interruptible(Effect.delay(known, firstAnswer)))
  return fleet
})
