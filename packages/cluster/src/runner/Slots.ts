import type { TaskRunner } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import * as FiberSet from "effect/FiberSet"
import type { RunnerSettings } from "../Options.ts"
import { RunnerRpc, LinkClosed } from "../wire/RunnerRpc.ts"
import { protocol } from "../wire/Messages.ts"
import { DriverLink, type Runner } from "./DriverLink.ts"
import type { RemoteAttempt } from "./RemoteAttempt.ts"

/** Shares a runner's slots among its links. Both live in the caller's scope, so nothing that befalls the entity ends them. */
export const make = Effect.fnUntraced(function* (hosts: Runner["hosts"], { capacity, groups }: RunnerSettings) {
  const fibers = yield* FiberSet.make()
  const fork = yield* Effect.interruptible(FiberSet.runtime(fibers)<never>())
  const slots = yield* Effect.makeSemaphore(capacity)
  const links = new Map<string, DriverLink>()
  const attempts = new Set<RemoteAttempt>()
  let isLeaving = false

  const shareSlots = () => links.forEach((link) => link.setSlots(capacity - attempts.size + link.attempts.size))

  const runner: Runner = {
    hosts,
    clock: yield* Effect.clock,
    admit: (attempt, done) => {
      attempts.add(attempt)
      shareSlots()
      if (isLeaving) attempt.drain()
      fork(
        Effect.map(attempt.run(slots), (outcome) => {
          attempts.delete(attempt)
          done(outcome)
          shareSlots()
        })
      )
    }
  }

  const open = (timeout: number) => {
    const [id, free] = [crypto.randomUUID(), capacity - attempts.size]
    const link = new DriverLink(runner, timeout, free)
    links.set(id, link)
    fork(Effect.map(link.lifetime, () => links.delete(id)))
    return { link: id, protocol, slots: free, groups, codes: hosts.map(({ code }) => code) }
  }

  const withLink = <A>(id: string, use: (link: DriverLink) => Effect.Effect<A>) =>
    Effect.suspend((): Effect.Effect<A, LinkClosed> => {
      const link = links.get(id)
      return link && link.timeLeft > 0 ? use(link) : new LinkClosed()
    })

  const handlers = RunnerRpc.of({
    Open: ({ payload }) => Effect.suspend(() => (isLeaving ? new LinkClosed() : Effect.succeed(open(payload.timeout)))),
    Push: ({ payload }) => withLink(payload.link, (link) => Effect.succeed(link.push(payload.slice))),
    Pull: ({ payload }) => withLink(payload.link, (link) => link.pull(payload.received)),
    Close: ({ payload }) => Effect.sync(() => links.get(payload.link)?.close("The run's driver stopped."))
  })

  const cutOff = (host: TaskRunner.Host) =>
    Effect.map(Effect.sleep(host.drainGrace), () => {
      for (const attempt of attempts) if (attempt.host === host) attempt.stop("The runner stopped.", 0)
    })

  /** Ends when every attempt has, and each driver has heard so and closed its link, or fallen silent. */
  const drain = Effect.gen(function* () {
    isLeaving = true
    for (const link of links.values()) link.send({ _tag: "Leaving" })
    for (const attempt of attempts) attempt.drain()
    for (const host of hosts) yield* Effect.forkScoped(Effect.interruptible(cutOff(host)))
    yield* FiberSet.awaitEmpty(fibers)
  }).pipe(Effect.scoped)

  return { handlers, drain }
})
