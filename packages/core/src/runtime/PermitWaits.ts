// Getting a call its permits, together with those that the calls around it gave back while it waited.
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Option from "effect/Option"
import { linger } from "../domain/Limits.ts"
import type { Need, Ticket } from "../domain/Permit.ts"
import { InvalidInput } from "../domain/RunErrors.ts"
import type { Abort } from "./Abort.ts"
import { type Call, callsOf, covers, keysOf } from "./Calls.ts"
import { type Execution, type Halt, parked, parkingOf, report } from "./Execution.ts"

/** How a call may wait. */
export interface Patience {
  /** That of the work around it. */
  readonly abort: Abort
  readonly mayPark: () => boolean
  /** It is parked only for a drain, as it would lose the count of its tries. */
  readonly staysPut?: boolean | undefined
  /** Every task of its binding would have to wait for the same key. */
  readonly isCommon?: boolean | undefined
}

const chainOf = (call: Call) => [...call.enclosing, call]

/** A ticket has each key once, so a call that shares one with a call around it comes after that. */
const lackedBy = (call: Call) =>
  chainOf(call).reduce<ReadonlyArray<Need>>((needs, each) => {
    const isShared = each.needs.some(({ key }) => keysOf(needs).includes(key))
    return each.lacksPermits && !isShared ? [...needs, ...each.needs] : needs
  }, [])

/** One call's wait, which may take several tickets. */
class Wait {
  /** The one that is in line. */
  ticket: Ticket | undefined
  /** Whether the journal says that it waits. */
  isNamed = false

  constructor(
    private readonly execution: Execution,
    private readonly call: Call,
    private readonly patience: Patience
  ) {}

  /** Ends once the ticket is worth taking again, or needs to be replaced. It fails to park the attempt. */
  private inLine(ticket: Ticket, key: string): Effect.Effect<void, Halt> {
    const { call, execution, patience } = this
    const [calls, changed, { staysPut = false }] = [callsOf(execution), Effect.unsafeMakeLatch(), patience]
    const waiting = Effect.gen(this, function* () {
      call.waiting = changed
      yield* calls.settle
      while (covers(ticket, lackedBy(call))) {
        changed.unsafeClose()
        const mayPark = calls.root.isIdle && patience.mayPark()
        const asked = execution.port.ask({ _tag: "AwaitOffer", id: ticket.id, mayPark, staysPut })
        const heard = Effect.raceFirst(asked, changed.await)
        const parks = mayPark && !staysPut
        const reply = yield* this.isNamed && !parks ? Effect.asSome(heard) : Effect.timeoutOption(heard, linger)
        const tag = Option.match(reply, { onNone: () => (parks ? "Pause" : "Stay"), onSome: (some) => some?._tag })
        if (tag === "Offered") return
        if (tag === "Pause") return yield* this.park(ticket, key)
        if (tag !== "Stay") continue
        this.isNamed = true
        yield* report(execution, { event: { type: "permit.awaited", taskId: execution.attempt.taskId, key } })
      }
    })
    return Effect.ensuring(
      waiting,
      Effect.sync(() => (call.waiting = undefined))
    )
  }

  /** A task is parked with one ticket. Its other calls join their lines again when it goes on. */
  private park(ticket: Ticket, key: string) {
    const parking = parkingOf(this.execution)
    if (!parking.ticket) this.ticket = undefined
    parking.ticket ??= { ...ticket, key, isCommon: this.patience.isCommon || undefined }
    return Effect.fail(parked)
  }

  private readonly leaveLine = Effect.suspend(() => {
    const { execution, ticket } = this
    this.ticket = undefined
    return ticket ? callsOf(execution).release({ id: ticket.id, isUnused: true }) : Effect.void
  })

  run(): Effect.Effect<void, Halt | InvalidInput> {
    const { call, execution } = this
    const calls = callsOf(execution)
    const taking = Effect.gen(this, function* () {
      calls.useSpare(call)
      for (let needs; (needs = lackedBy(call)).length > 0;) {
        if (this.ticket && !covers(this.ticket, needs)) yield* this.leaveLine
        const ticket = (this.ticket ??= calls.ticketFor(needs))
        const reply = yield* execution.port.ask({ _tag: "Take", ticket })
        if (reply._tag === "Refused") return yield* new InvalidInput({ message: String(reply.reason) })
        if (reply._tag === "InLine") yield* this.inLine(ticket, reply.key)
        else {
          this.ticket = undefined
          yield* calls.grant(ticket, chainOf(call))
        }
      }
    })
    const taken = { event: { type: "permit.taken", taskId: execution.attempt.taskId } } as const
    const unnamed = Effect.suspend(() => (this.isNamed ? report(execution, taken) : Effect.void))
    return Effect.ensuring(taking, Effect.zipRight(this.leaveLine, unnamed))
  }
}

/** Waits until the call and those around it have their permits. That time counts for no timeout. */
export const acquire = (execution: Execution, call: Call, patience: Patience) =>
  Effect.acquireUseRelease(
    Effect.map(Clock.currentTimeMillis, (now) => patience.abort.rest(now)),
    () => new Wait(execution, call, patience).run(),
    (wake) => Effect.map(Clock.currentTimeMillis, wake)
  )

/** A handler that stops waiting for a nested agent goes on, and so must first have back the permits that it gave up for it. */
export const regain = (execution: Execution, parent: Call, abort: Abort): Effect.Effect<void> => {
  if (!parent.isHeldUp || abort.isAborted || parent.children.size > 0) return Effect.void
  const waiting = Effect.interruptible(Effect.ignore(acquire(execution, parent, { abort, mayPark: () => false })))
  return Effect.flatMap(Effect.forkDaemon(waiting), (fiber) => {
    const child = { abort: () => fiber.unsafeInterruptAsFork(fiber.id()) }
    abort.adopt(child)
    return Effect.map(Fiber.await(fiber), () => abort.release(child))
  })
}
