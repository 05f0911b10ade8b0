import type { TaskRunner } from "@effect-swarm/core"
import type { Attempt } from "@effect-swarm/core/internal"
import type { Clock } from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { heartbeatOf } from "../wire/RunnerRpc.ts"
import type { Offer, Ending, ToDriver, ToRunner } from "../wire/Messages.ts"
import { Receiver, Sender, type Slice } from "../wire/Transport.ts"
import { type AttemptLink, RemoteAttempt } from "./RemoteAttempt.ts"

/** The runner, as each of its links sees it. */
export interface Runner {
  readonly hosts: ReadonlyArray<TaskRunner.Host>
  readonly clock: Clock
  /** Runs the attempt in a slot, and calls `done` when it is over. */
  readonly admit: (attempt: RemoteAttempt, done: (outcome: Ending) => void) => void
}

/** The runner's end of a link: one driving process, and its attempts here. */
export class DriverLink implements AttemptLink {
  readonly attempts = new Map<number, RemoteAttempt>()
  private readonly runner: Runner
  private readonly timeout: number
  private readonly sender = new Sender<ToDriver>()
  private readonly receiver = new Receiver<ToRunner>()
  private readonly closed = Effect.unsafeMakeLatch()
  /** Attempts keep things by their run's identity, so all those of one driver get the same object. */
  private readonly runs = new Map<number, Attempt["run"]>()
  private readonly bodies: Array<string> = []
  private deadline = 0
  private slots: number

  constructor(runner: Runner, timeout: number, slots: number) {
    this.runner = runner
    this.timeout = timeout
    this.slots = slots
    this.renew()
  }

  /** It falls before the driver's, so that attempts have been told to stop by the time that they count as lost. */
  private renew() {
    this.deadline = this.runner.clock.unsafeCurrentTimeMillis() + this.timeout - 2 * heartbeatOf(this.timeout)
  }

  /** Asked before each use, as a process that was paused may get to its sockets before its timers. */
  get timeLeft(): number {
    return this.deadline - this.runner.clock.unsafeCurrentTimeMillis()
  }

  readonly guard = Effect.suspend(() => (this.timeLeft > 0 ? Effect.void : Effect.never))

  /** Ends when the link has been closed, or has fallen silent. */
  readonly lifetime: Effect.Effect<void> = Effect.gen(this, function* () {
    while (this.timeLeft > 0) yield* Effect.timeoutOption(this.closed.await, this.timeLeft)
    this.close("The attempt lost touch with its run's driver.")
  })

  close(reason: string): void {
    this.deadline = -Infinity
    this.closed.unsafeOpen()
    for (const attempt of this.attempts.values()) attempt.stop(reason, 0)
  }

  send(message: ToDriver): void {
    this.sender.send(message)
  }

  setSlots(slots: number): void {
    if (slots !== this.slots) this.send({ _tag: "Room", slots })
    this.slots = slots
  }

  pull(received: number): Effect.Effect<Slice | null> {
    this.renew()
    return Effect.map(Effect.timeoutOption(this.sender.after(received), heartbeatOf(this.timeout)), Option.getOrNull)
  }

  push(slice: Slice): void {
    for (const message of this.receiver.accept(slice)) this.receive(message)
  }

  private receive(message: ToRunner) {
    switch (message._tag) {
      case "Offer":
        return this.consider(message)
      case "Reply":
        return this.attempts.get(message.id)?.answer(message.call, message.reply)
      case "Body":
        return this.bodies.push(message.text)
      case "Bodies": {
        const bodies = this.bodies.splice(0)
        return this.attempts.get(message.id)?.answer(message.call, bodies)
      }
      case "Stop":
        return this.attempts.get(message.id)?.stop(message.reason, message.grace)
      case "Forget":
        return this.runs.delete(message.driver)
    }
  }

  private consider(offer: Offer) {
    const { id, driver } = offer
    const host = this.runner.hosts[offer.host]
    if (!host) return this.send({ _tag: "End", id, outcome: "declined" })
    const run = this.runs.get(driver) ?? offer.attempt.run
    const attempt = new RemoteAttempt({ ...offer, attempt: { ...offer.attempt, run } }, host, this)
    this.runs.set(driver, run)
    this.attempts.set(id, attempt)
    this.runner.admit(attempt, (outcome) => {
      this.attempts.delete(id)
      this.send({ _tag: "End", id, outcome })
    })
  }
}
