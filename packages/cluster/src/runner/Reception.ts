import type { TaskRunner } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import * as FiberSet from "effect/FiberSet"
import type { RunnerSettings } from "../Options.ts"
import { Door, LinkClosed } from "../wire/Door.ts"
import { protocol } from "../wire/Messages.ts"
import { Guest, type House } from "./Guest.ts"
import type { Visit } from "./Visit.ts"

/** Shares a runner's slots among its links. Both live in the caller's scope, so nothing that befalls the entity ends them. */
export const make = Effect.fnUntraced(function* (hosts: House["hosts"], { capacity, groups }: RunnerSettings) {
  const fibers = yield* FiberSet.make()
  const fork = yield* Effect.interruptible(FiberSet.runtime(fibers)<never>())
  const slots = yield* Effect.makeSemaphore(capacity)
  const guests = new Map<string, Guest>()
  const visits = new Set<Visit>()
  let isLeaving = false

  const shareRoom = () => guests.forEach((guest) => guest.setRoom(capacity - visits.size + guest.visits.size))

  const house: House = {
    hosts,
    clock: yield* Effect.clock,
    admit: (visit, done) => {
      visits.add(visit)
      shareRoom()
      if (isLeaving) visit.drain()
      fork(
        Effect.map(visit.run(slots), (outcome) => {
          visits.delete(visit)
          done(outcome)
          shareRoom()
        })
      )
    }
  }

  const open = (timeout: number) => {
    const [link, room] = [crypto.randomUUID(), capacity - visits.size]
    const guest = new Guest(house, timeout, room)
    guests.set(link, guest)
    fork(Effect.map(guest.lifetime, () => guests.delete(link)))
    return { link, protocol, slots: room, groups, codes: hosts.map(({ code }) => code) }
  }

  const withGuest = <A>(link: string, use: (guest: Guest) => Effect.Effect<A>) =>
    Effect.suspend((): Effect.Effect<A, LinkClosed> => {
      const guest = guests.get(link)
      return guest && guest.timeLeft > 0 ? use(guest) : new LinkClosed()
    })

  const handlers = Door.of({
    Open: ({ payload }) => Effect.suspend(() => (isLeaving ? new LinkClosed() : Effect.succeed(open(payload.timeout)))),
    Push: ({ payload }) => withGuest(payload.link, (guest) => Effect.succeed(guest.push(payload.slice))),
    Pull: ({ payload }) => withGuest(payload.link, (guest) => guest.pull(payload.received)),
    Close: ({ payload }) => Effect.sync(() => guests.get(payload.link)?.close("The run's driver stopped."))
  })

  const cutOff = (host: TaskRunner.Host) =>
    Effect.map(Effect.sleep(host.drainGrace), () => {
      for (const visit of visits) if (visit.host === host) visit.stop("The runner stopped.", 0)
    })

  /** Ends when every attempt has, and each driver has heard so and hung up, or fallen silent. */
  const drain = Effect.gen(function* () {
    isLeaving = true
    for (const guest of guests.values()) guest.send({ _tag: "Leaving" })
    for (const visit of visits) visit.drain()
    for (const host of hosts) yield* Effect.forkScoped(Effect.interruptible(cutOff(host)))
    yield* FiberSet.awaitEmpty(fibers)
  }).pipe(Effect.scoped)

  return { handlers, drain }
})
