import * as Effect from "effect/Effect"
import type { Backend } from "./Backend.ts"
import * as Child from "./Child.ts"
import type { Ledger } from "./Ledger.ts"
import * as Proxy from "./Proxy.ts"
import type { Role } from "./worker.ts"

/** A place in the fleet, which gets a new process whenever its last one ends. */
export interface Seat {
  readonly proxy: Proxy.Proxy | undefined
  /** The process, while it is ready and suffers no fault. */
  free: Child.Child | undefined
}

const script = new URL("worker.ts", import.meta.url)

const occupy = (seat: Seat, args: ReadonlyArray<string>) =>
  Effect.gen(function* () {
    const child = yield* Child.spawn(script, args)
    yield* child.ready
    seat.free = child
    const exit = yield* child.exit
    seat.free = undefined
    if (exit === "SIGKILL" || (exit === 0 && child.wasAskedToStop())) return
    yield* Effect.dieMessage(`A ${args.at(-1)} ended by itself, with ${exit}:\n${child.output()}`)
  }).pipe(Effect.scoped, Effect.forever)

/** Three processes, each behind a proxy of its own if there is a server. They live while `supervise` runs. */
export const make = Effect.fnUntraced(function* ({ address, server }: Backend, ledger: Ledger, role: Role) {
  const seats = yield* Effect.replicateEffect(
    Effect.map(server ? Proxy.make(address) : Effect.succeed(undefined), (proxy): Seat => ({ proxy, free: undefined })),
    3
  )
  const supervise = Effect.forEach(seats, (seat) => occupy(seat, [seat.proxy?.url ?? address, ledger.path, role]), {
    concurrency: "unbounded"
  })
  return { seats, supervise: Effect.zipRight(supervise, Effect.never) }
})

export const none = { seats: [], supervise: Effect.never }
