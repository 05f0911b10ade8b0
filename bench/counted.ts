import { PermitStore, SwarmStore } from "@effect-swarm/core"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Layer from "effect/Layer"
import * as Struct from "effect/Struct"
import { now } from "./harness.ts"
import type { Fresh, Ports } from "./stores.ts"

const overlaid = <Port extends Ports>(
  layer: Fresh["layer"],
  port: Context.Tag<Port, Port>,
  members: (inner: Port) => Partial<NoInfer<Port>>
): Fresh["layer"] =>
  Layer.map(layer, (services) => {
    const inner = Context.unsafeGet(services, port)
    return Context.add(services, port, { ...inner, ...members(inner) })
  })

/** The store, with a count of its commits and their bytes, and of the events that were read. */
export const counted = (fresh: Fresh) => {
  const counts = { commits: 0, bytes: 0, eventsRead: 0 }
  const count = (events: ReadonlyArray<SwarmStore.StoredEvent>) => {
    counts.commits++
    for (const { body = "", data } of events) counts.bytes += data.length + body.length
  }
  const store = overlaid(fresh.layer, SwarmStore.SwarmStore, (inner) => ({
    create: (creation) => Effect.tap(inner.create(creation), () => count(creation.events)),
    commit: (run, commit) => Effect.tap(inner.commit(run, commit), () => count(commit.events)),
    events: (...args) => Effect.tap(inner.events(...args), ({ length }) => void (counts.eventsRead += length))
  }))
  return { store, counts }
}

/** The store, with a count of the calls of all members of its runs' and its permits' ports, whichever they have. */
export const callsCounted = (fresh: Fresh) => {
  const counts = { calls: 0 }
  const count = Effect.sync(() => counts.calls++)
  const counting = (member: unknown) => {
    if (Effect.isEffect(member)) return Effect.zipRight(count, member)
    if (typeof member !== "function") return member
    return (...args: ReadonlyArray<unknown>) => Effect.zipRight(count, member(...args))
  }
  const all = (inner: object) =>
    Object.fromEntries(Object.entries(inner).map(([name, member]) => [name, counting(member)]))
  return { store: overlaid(overlaid(fresh.layer, SwarmStore.SwarmStore, all), PermitStore.PermitStore, all), counts }
}

/** One claim, by the machine's clock, with the runs that it gave. */
export interface Claim {
  readonly sentAt: number
  readonly answeredAt: number
  readonly runs: ReadonlyArray<{ readonly scope: string; readonly runId: string }>
}

/** The store, with a log of its claims. One that failed or was given up on has no runs. */
export const claimsLogged = (fresh: Fresh) => {
  const claims: Array<Claim> = []
  const log = (sentAt: number, heads: ReadonlyArray<SwarmStore.RunHead>) =>
    Effect.sync(() => claims.push({ sentAt, answeredAt: now(), runs: heads.map(Struct.pick("scope", "runId")) }))
  const store = overlaid(fresh.layer, SwarmStore.SwarmStore, (inner) => ({
    claim: (...args) =>
      Effect.flatMap(Effect.sync(now), (sentAt) =>
        Effect.onExit(inner.claim(...args), (exit) => log(sentAt, Exit.isSuccess(exit) ? exit.value : []))
      )
  }))
  return { store, claims }
}
