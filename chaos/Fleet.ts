import * as Effect from "effect/Effect"
import { rmSync } from "node:fs"
import { bundle } from "../test-support/bundle.ts"
import type { Backend } from "./Backend.ts"
import * as Child from "./Child.ts"
import { ahead, behind } from "./Clocks.ts"
import type { Ledger } from "./Ledger.ts"
import * as Proxy from "./Proxy.ts"
import type { Role } from "./worker.ts"

/** A place in the fleet, which gets a new process whenever its last one ends. */
export interface Seat {
  readonly proxy: Proxy.Proxy | undefined
  /** The process, while it is ready. */
  child?: Child.Child | undefined
  /** The same, while it suffers no fault. */
  free?: Child.Child | undefined
}

export const proxiesOf = (seats: ReadonlyArray<Seat>) => seats.flatMap(({ proxy }) => proxy ?? [])

export const untilFree = (seats: ReadonlyArray<Seat>) =>
  Effect.repeat(Effect.sleep(50), { until: () => seats.every(({ free }) => free) })

const script = () => bundle(new URL("worker.ts", import.meta.url))

export const removeScript = Effect.sync(() => rmSync(new URL(".", script()), { recursive: true, force: true }))

export const spawn = (address: string, ledger: Ledger, role: Role, skew: number, ...rest: Array<string>) =>
  Effect.suspend(() => Child.spawn(script(), [address, ledger.path, role, String(skew), ...rest], []))

const occupy = (seat: Seat, role: Role, start: ReturnType<typeof spawn>) =>
  Effect.gen(function* () {
    const child = yield* start
    // A run may kill its worker before that has said that it is ready.
    yield* Effect.forkScoped(Effect.map(child.ready, () => (seat.free = seat.child = child)))
    const exit = yield* child.exit
    seat.free = seat.child = undefined
    if (exit === "SIGKILL" || (exit === 0 && child.wasAskedToStop())) return
    yield* Effect.dieMessage(`A ${role} ended by itself, with ${exit}:\n${child.output()}`)
  }).pipe(Effect.scoped, Effect.forever)

/**
 * Three processes, which live while `supervise` runs. If there is a server, each is behind a proxy of its own, and two have
 * the wrong time. A file is on one machine, which has one clock.
 */
export const make = Effect.fnUntraced(function* ({ address, server }: Backend, ledger: Ledger, role: Role) {
  const seats = yield* Effect.replicateEffect(
    Effect.map(server ? Proxy.make(() => server.current.url) : Effect.succeed(undefined), (proxy): Seat => ({ proxy })),
    3
  )
  const skews = server ? [behind, ahead] : []
  const supervise = Effect.forEach(
    seats,
    (seat, index) => occupy(seat, role, spawn(seat.proxy?.url ?? address, ledger, role, skews[index] ?? 0)),
    { concurrency: "unbounded" }
  )
  return { seats, supervise: Effect.zipRight(supervise, Effect.never) }
})

export const none = { seats: [], supervise: Effect.never }
