import { retractionOf, type Attempt, type AttemptPort, type Move } from "@effect-swarm/core/internal"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as Option from "effect/Option"
import * as Runtime from "effect/Runtime"
import * as RuntimeFlags from "effect/RuntimeFlags"
import * as Struct from "effect/Struct"
import { ParentSpan } from "effect/Tracer"
import type { FromAttempt, Ending } from "../wire/Messages.ts"
import type { Link } from "./Link.ts"

/** A slot on a runner. */
export interface Slot {
  readonly link: Link
  readonly host: number
  readonly driver: number
  readonly release: () => void
}

/** A call's fiber can be interrupted, and counts in no metric. */
const callFlags = RuntimeFlags.make(RuntimeFlags.Interruption, RuntimeFlags.CooperativeYielding)

/** The driver's end of a remote attempt: it makes the attempt's calls on its port, in the order that they were made. */
class Relay {
  readonly id: number
  private readonly link: Link
  private readonly port: AttemptPort
  private readonly runtime: Runtime.Runtime<never>
  // Not a `Mailbox`, whose taker can be interrupted with a message in hand.
  private readonly messages: Array<FromAttempt> = []
  private readonly arrived = Effect.unsafeMakeLatch()
  private readonly calls = new Map<number, Fiber.RuntimeFiber<void>>()
  /** What undoes each admission, should the attempt turn out not to have heard of it. */
  private readonly retractions = new Map<number, Move>()
  private isClaimed = false
  private outcome: Ending | undefined

  constructor(slot: Slot, port: AttemptPort, runtime: Runtime.Runtime<never>) {
    this.link = slot.link
    this.port = port
    this.runtime = Runtime.updateRuntimeFlags(runtime, () => callFlags)
    this.id = slot.link.listen((message) => {
      this.messages.push(message)
      this.arrived.unsafeOpen()
      if (message._tag === "End") slot.release()
    })
  }

  /** It runs up to its first wait at once, so its move is queued before the next message's. */
  private begin(call: number, answer: Effect.Effect<void>) {
    const fiber = Runtime.runFork(this.runtime, answer)
    this.calls.set(call, fiber)
    fiber.addObserver((exit) => {
      this.calls.delete(call)
      if (Exit.isFailure(exit) && !Exit.isInterrupted(exit)) this.sendStop()
    })
  }

  private ask(call: number, move: Move) {
    return Effect.map(this.port.ask(move), (reply) => {
      const retraction = retractionOf(move, reply)
      if (retraction) this.retractions.set(call, retraction)
      this.link.send({ _tag: "Reply", id: this.id, call, reply })
    })
  }

  private read(call: number, sequences: ReadonlyArray<number>) {
    return Effect.map(this.port.bodies(sequences), (bodies) => {
      this.isClaimed = true
      for (const text of bodies) this.link.send({ _tag: "Body", text })
      this.link.send({ _tag: "Bodies", id: this.id, call })
    })
  }

  private withdraw(call: number) {
    const fiber = this.calls.get(call)
    return Effect.flatMap(fiber ? Fiber.interrupt(fiber) : Effect.void, () => {
      const retraction = this.retractions.get(call)
      return retraction ? this.port.post(retraction) : Effect.void
    })
  }

  /** An attempt that was never told to begin can't have, so its task goes back in the queue. */
  private end(outcome: Ending) {
    return Effect.flatMap(Fiber.interruptAll([...this.calls.values()]), () => {
      this.outcome = this.isClaimed ? outcome : "declined"
      return this.outcome === "declined" ? this.port.post({ _tag: "Unclaimed" }) : Effect.void
    })
  }

  private handle(message: FromAttempt): Effect.Effect<void> {
    switch (message._tag) {
      case "Post":
        return this.port.post(message.move)
      case "Ask":
        return Effect.sync(() => this.begin(message.call, this.ask(message.call, message.move)))
      case "Read":
        return Effect.sync(() => this.begin(message.call, this.read(message.call, message.sequences)))
      case "Withdraw":
        return this.withdraw(message.call)
      case "End":
        return this.end(message.outcome)
    }
  }

  private sendStop() {
    const { grace, signal } = this.port.abort
    const reason = signal.reason instanceof Error ? signal.reason.message : "The attempt was stopped."
    this.link.send({ _tag: "Stop", id: this.id, reason, grace })
  }

  /** Only the wait for messages is `restore`d, so an interruption loses none. */
  serve(restore: (wait: Effect.Effect<void>) => Effect.Effect<void>): Effect.Effect<Ending> {
    return Effect.gen(this, function* () {
      while (this.outcome === undefined) {
        const message = this.messages.shift()
        if (!message) this.arrived.unsafeClose()
        yield* message ? this.handle(message) : restore(this.arrived.await)
      }
      return this.outcome
    })
  }

  /** Stops the attempt, and passes on what it reports as it stops. */
  stop(): Effect.Effect<unknown> {
    this.sendStop()
    return this.serve((wait) => wait)
  }
}

/** Offers an attempt to a runner, and serves it until it has ended. It fails if the attempt is lost. */
export const relay = (slot: Slot, attempt: Attempt, port: AttemptPort): Effect.Effect<void, Ending> =>
  Effect.uninterruptibleMask((restore) =>
    Effect.gen(function* () {
      const { host, link, driver } = slot
      const end = new Relay(slot, port, yield* Effect.runtime<never>())
      const span = Option.getOrUndefined(yield* Effect.serviceOption(ParentSpan))
      const trace = span && Struct.pick(span, "traceId", "spanId", "sampled")
      link.send({ _tag: "Offer", id: end.id, driver, host, attempt, trace })
      const outcome = yield* Effect.onError(end.serve(restore), () => end.stop())
      if (outcome === "stopped") yield* Effect.fail(outcome)
    })
  )
