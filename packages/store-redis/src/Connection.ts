import * as Clock from "effect/Clock"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as ExecutionStrategy from "effect/ExecutionStrategy"
import * as Exit from "effect/Exit"
import * as FiberId from "effect/FiberId"
import * as FiberSet from "effect/FiberSet"
import * as Scope from "effect/Scope"
import { codeOf, messageOf, type Named } from "./Faults.ts"
import type { Link, Send } from "./Link.ts"
import { bounded, within } from "./Timeout.ts"

/** The way to a server: one client at a time, which is replaced when it is silent, stuck or on a replica. */
export interface Connection extends Named, Pick<Link, "keyPrefix" | "subscriber" | "tlsFailure"> {
  /** Awaits the answer to commands about the store at this key. */
  readonly ask: (key: string, timeout: number, use: (send: Send) => Promise<unknown>) => Effect.Effect<unknown, unknown>
  /** Ends when the client is next replaced. */
  readonly replaced: Effect.Effect<void>
}

interface Used {
  readonly link: Link
  readonly scope: Scope.CloseableScope
  readonly replaced: Deferred.Deferred<void>
  /** Its unanswered calls: those that are still awaited, and those that were given up. */
  awaited: number
  abandoned: number
  isReplica: boolean
  /** Set while a replacement is sought. It succeeds once calls can go on, on either client. */
  search: Deferred.Deferred<void, unknown> | undefined
}

/** When each try to connect starts, in milliseconds. One may hang, and the answer to a cancelled call comes before the first. */
const tries = [50, 500, 1000, 1500, 2000, 3000, 4000, 5000, 6000, 7000]

const longestSearch = 8000

const toUsed = (link: Link, scope: Scope.CloseableScope): Used => {
  const replaced = Deferred.unsafeMake<void>(FiberId.none)
  return { link, scope, replaced, awaited: 0, abandoned: 0, isReplica: false, search: undefined }
}

const isWell = ({ abandoned, isReplica, link }: Used) => abandoned === 0 && !isReplica && link.state() === "ready"

const notConnected = Effect.fail("The client is not connected")

/**
 * A slow server and a dead connection look alike. So once a call has been given up, new ones wait for whichever comes
 * first: its answer, or an answer on a new connection. `isBorrowed` says that the first client is the application's.
 */
export const make = Effect.fnUntraced(function* <E>(
  server: Named & { readonly isBorrowed: boolean },
  open: Effect.Effect<Link, E, Scope.Scope>
): Effect.fn.Return<Connection, E, Scope.Scope> {
  // It closes after the searches have stopped.
  const clients = yield* Scope.fork(yield* Effect.scope, ExecutionStrategy.sequential)
  const newScope = Scope.fork(clients, ExecutionStrategy.sequential)
  const firstScope = yield* newScope
  let current = toUsed(yield* Scope.extend(open, firstScope), firstScope)
  const fork = yield* FiberSet.makeRuntime()

  // Calls that are still awaited may only be slow, so each keeps its own bound.
  const closeIfDone = (used: Used) => {
    if (used !== current && used.awaited === 0) fork(Effect.uninterruptible(Scope.close(used.scope, Exit.void)))
  }

  const replace = (old: Used, key: string) =>
    Effect.acquireUseRelease(
      newScope,
      Effect.fnUntraced(function* (scope) {
        const link = yield* Scope.extend(old.link.another, scope)
        const found = yield* within(longestSearch, () => link.send(key, "get", [key]))
        // A duplicate lacks what the application did to its client after making it.
        if (server.isBorrowed && found === null) return yield* Effect.fail("A duplicate of the client finds no store")
        if (old !== current || isWell(old)) return
        current = toUsed(link, scope)
        Deferred.unsafeDone(old.replaced, Effect.void)
        closeIfDone(old)
      }),
      (scope) => (scope === current.scope ? Effect.void : Scope.close(scope, Exit.void))
    )

  const searchOf = (used: Used, key: string) => {
    if (used.search) return used.search
    const search = (used.search = Deferred.unsafeMake<void, unknown>(FiberId.none))
    const attempt = Effect.either(Effect.suspend(() => (isWell(used) ? Effect.void : replace(used, key))))
    Effect.raceAll(tries.map((delay) => Effect.delay(attempt, delay))).pipe(
      Effect.flatten,
      (tried) => bounded(longestSearch, tried),
      Effect.raceFirst(Deferred.await(search)),
      Effect.exit,
      Effect.map((outcome) => {
        used.isReplica = false
        endSearch(used, search, used !== current || isWell(used) ? Exit.void : outcome)
      }),
      Effect.onInterrupt(() => Effect.sync(() => endSearch(used, search, Exit.fail("The store has closed")))),
      Effect.withClock(Clock.make()),
      Effect.interruptible,
      fork
    )
    return search
  }

  const endSearch = (used: Used, search: Used["search"], outcome: Exit.Exit<void, unknown>) => {
    if (used.search === search) used.search = undefined
    if (search) Deferred.unsafeDone(search, outcome)
  }

  const call = (used: Used, timeout: number, use: (send: Send) => Promise<unknown>) => {
    let state: "awaited" | "abandoned" | "answered" = "awaited"
    const leave = (next: typeof state) => {
      if (state === "answered" || state === next) return
      used[state]--
      if ((state = next) === "abandoned") used.abandoned++
      if (used.search && isWell(used)) endSearch(used, used.search, Exit.void)
      closeIfDone(used)
    }
    const start = async () => {
      used.awaited++
      try {
        return await use(used.link.send)
      } catch (cause) {
        // After a failover the same address may lead to the new primary.
        if (codeOf(cause) === "READONLY") used.isReplica = true
        throw cause
      } finally {
        leave("answered")
      }
    }
    return within(timeout, start, () => leave("abandoned"))
  }

  const ask: Connection["ask"] = (key, timeout, use) =>
    Effect.suspend(() => {
      if (isWell(current)) return call(current, timeout, use)
      const state = current.link.state()
      if (state === "closed") return notConnected
      const search = searchOf(current, key)
      if (state === "connecting") return notConnected
      return bounded(timeout, Deferred.await(search)).pipe(
        Effect.mapError((cause) => `A call got no answer, and a new connection failed: ${messageOf(cause)}`),
        Effect.flatMap(() => (current.link.state() === "ready" ? call(current, timeout, use) : notConnected))
      )
    })

  return {
    label: server.label,
    password: server.password,
    keyPrefix: current.link.keyPrefix,
    ask,
    replaced: Effect.suspend(() => Deferred.await(current.replaced)),
    subscriber: (...args) => current.link.subscriber(...args),
    tlsFailure: () => current.link.tlsFailure()
  }
})
