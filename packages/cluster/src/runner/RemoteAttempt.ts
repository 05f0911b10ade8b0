import { TaskRunner } from "@effect-swarm/core"
import { firstBodies, type AttemptPort, type HostedAttempt, type Reply } from "@effect-swarm/core/internal"
import * as Effect from "effect/Effect"
import * as Tracer from "effect/Tracer"
import type { FromAttempt, Offer, Ending } from "../wire/Messages.ts"

/** The link, as one of its attempts uses it. */
export interface AttemptLink {
  readonly send: (message: FromAttempt) => void
  /** Never ends once the driver may have given up on the link. */
  readonly guard: Effect.Effect<void>
}

/** How long an offer waits for a slot that another driver took first, before it goes back to be placed again. */
const longestWait = "1 second"

/** The runner's end of a remote attempt. */
export class RemoteAttempt {
  readonly host: TaskRunner.Host
  private readonly offer: Offer
  private readonly link: AttemptLink
  private readonly answers = new Map<number, (answer: any) => void>()
  private readonly declined = Effect.unsafeMakeLatch()
  private calls = 0
  private hasSlot = false
  private isDeclined = false
  private execution: HostedAttempt | undefined

  constructor(offer: Offer, host: TaskRunner.Host, link: AttemptLink) {
    this.offer = offer
    this.host = host
    this.link = link
  }

  private call<A>(question: (call: number) => FromAttempt): Effect.Effect<A> {
    const answer = Effect.async<A>((resume) => {
      const call = ++this.calls
      this.link.send(question(call))
      this.answers.set(call, (given) => resume(Effect.succeed(given)))
      return Effect.sync(() => {
        this.answers.delete(call)
        this.link.send({ _tag: "Withdraw", id: this.offer.id, call })
      })
    })
    return Effect.interruptible(Effect.zipLeft(answer, this.link.guard))
  }

  private read(sequences: ReadonlyArray<number>) {
    return this.call<ReadonlyArray<string>>((call) => ({ _tag: "Read", id: this.offer.id, call, sequences }))
  }

  private start(known: ReadonlyMap<number, string | undefined>) {
    const { attempt, id, trace } = this.offer
    const port: Omit<AttemptPort, "abort"> = {
      post: (move) => Effect.sync(() => this.link.send({ _tag: "Post", id, move })),
      ask: (move) => this.call((call) => ({ _tag: "Ask", id, call, move })),
      bodies: (sequences) => {
        const bodies = sequences.map((sequence) => known.get(sequence))
        return bodies.every((body) => body !== undefined) ? Effect.succeed(bodies) : this.read(sequences)
      }
    }
    this.execution = this.host.start(attempt, port, trace && Tracer.externalSpan(trace))
    return this.execution
  }

  /** Waits for a slot, claims the attempt from its driver, and runs it. */
  run(slots: Effect.Semaphore): Effect.Effect<Ending> {
    const work = Effect.gen(this, function* () {
      this.hasSlot = true
      const sequences = firstBodies(this.offer.attempt)
      const bodies = yield* this.read(sequences)
      if (this.isDeclined) return "declined"
      const { ended } = this.start(new Map(sequences.map((sequence, index) => [sequence, bodies[index]])))
      return (yield* ended) ? "ended" : "stopped"
    })
    const giveUp = Effect.sync(() => this.hasSlot || this.decline())
    return Effect.raceFirst(
      Effect.zipRight(Effect.fork(Effect.delay(giveUp, longestWait)), slots.withPermits(1)(work)),
      Effect.as(this.declined.await, "declined" as const)
    )
  }

  answer(call: number, answer: Reply | ReadonlyArray<string>): void {
    this.answers.get(call)?.(answer)
    this.answers.delete(call)
  }

  drain(): void {
    if (this.execution) this.execution.drain()
    else this.decline()
  }

  stop(reason: string, grace: number): void {
    if (this.execution) this.execution.stop(reason, grace)
    else this.decline()
  }

  private decline() {
    this.isDeclined = true
    this.declined.unsafeOpen()
  }
}
