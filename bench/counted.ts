import { SwarmStore } from "@effect-swarm/core"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { Fresh } from "./stores.ts"

const overlaid = (fresh: Fresh, members: (inner: SwarmStore.SwarmStore) => Partial<SwarmStore.SwarmStore>) =>
  Layer.map(fresh.layer, (services) => {
    const inner = Context.get(services, SwarmStore.SwarmStore)
    return Context.make(SwarmStore.SwarmStore, { ...inner, ...members(inner) })
  })

/** The store, with a count of its commits and their bytes, and of the events that were read. */
export const counted = (fresh: Fresh) => {
  const counts = { commits: 0, bytes: 0, eventsRead: 0 }
  const count = (events: ReadonlyArray<SwarmStore.StoredEvent>) => {
    counts.commits++
    for (const { body = "", data } of events) counts.bytes += data.length + body.length
  }
  const store = overlaid(fresh, (inner) => ({
    create: (creation) => Effect.tap(inner.create(creation), () => count(creation.events)),
    commit: (run, commit) => Effect.tap(inner.commit(run, commit), () => count(commit.events)),
    events: (...args) => Effect.tap(inner.events(...args), ({ length }) => void (counts.eventsRead += length))
  }))
  return { store, counts }
}

/** The store, with a count of the calls of all its members, whichever it has. */
export const callsCounted = (fresh: Fresh) => {
  const counts = { calls: 0 }
  const count = Effect.sync(() => counts.calls++)
  const counting = (member: unknown) => {
    if (Effect.isEffect(member)) return Effect.zipRight(count, member)
    if (typeof member !== "function") return member
    return (...args: ReadonlyArray<unknown>) => Effect.zipRight(count, member(...args))
  }
  const store = overlaid(fresh, (inner) =>
    Object.fromEntries(Object.entries(inner).map(([name, member]) => [name, counting(member)]))
  )
  return { store, counts }
}
