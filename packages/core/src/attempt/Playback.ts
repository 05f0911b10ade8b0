// Gives a handler its outcomes one at a time, the earliest first among those asked for, so a race ends alike on every pass.
import * as Effect from "effect/Effect"
import Queue from "tinyqueue"
import { longBody } from "../domain/Event.ts"
import type { Outcome } from "../domain/Step.ts"
import type { AttemptPort } from "../runtime/AttemptPort.ts"
import { settle } from "../runtime/Turns.ts"

/** An outcome with its body. */
export interface Given {
  readonly outcome: Outcome
  readonly body: string | undefined
}

/** About how much is read at once. */
const readAhead = 1024 * 1024

export class Playback {
  /** By id, what the handler is waiting to be given. */
  readonly asked = new Map<string, (given: Given) => void>()
  /** How many it has given. */
  count = 0
  /** In the order that they ended. Each is known by its place in here. */
  private readonly outcomes: Array<Outcome> = []
  private readonly ungiven = new Map<string, number>()
  /** The places of those that are asked for. Some may no longer be. */
  private readonly ready = new Queue<number>()
  /** Those before this place were given, or passed over. */
  private passed = 0
  private bodies = new Map<number, string | undefined>()

  constructor(private readonly port: AttemptPort) {}

  add(outcome: Outcome): void {
    const place = this.outcomes.push(outcome) - 1
    this.ungiven.set(outcome.stepId, place)
    if (this.asked.has(outcome.stepId)) this.ready.push(place)
  }

  ask(stepId: string, give: (given: Given) => void): void {
    const place = this.ungiven.get(stepId)
    this.asked.set(stepId, give)
    if (place === undefined) return
    this.ready.push(place)
    // It was passed over for a step that new code has before it, and so were its rivals.
    if (place < this.passed) this.passed = 0
  }

  /** Whether the handler waits for an outcome, or may be about to ask for one that has ended. */
  get hasRivals(): boolean {
    return this.asked.size > 0 || this.passed < this.outcomes.length
  }

  private get first() {
    const { asked, outcomes, ready } = this
    while (ready.length > 0 && !asked.has(outcomes[ready.peek() ?? 0]?.stepId ?? "")) ready.pop()
    return ready.peek()
  }

  private read(from: number) {
    const sequences: Array<number> = []
    for (let [place, length] = [from, 0]; place < this.outcomes.length && length < readAhead; place++) {
      const { body, bodyLength = longBody } = this.outcomes[place] ?? {}
      if (body !== undefined && sequences.push(body)) length += bodyLength
    }
    return Effect.map(this.port.bodies(sequences), (bodies) => {
      this.bodies = new Map(sequences.map((sequence, index) => [sequence, bodies[index]]))
    })
  }

  /** Gives all that is asked for and has ended. */
  readonly give: Effect.Effect<void> = Effect.gen(this, function* () {
    for (let place = this.first; place !== undefined; place = this.first) {
      const outcome = this.outcomes[place]
      if (!outcome) return
      // Another branch of the handler may be about to ask for an earlier one.
      if (place > this.passed) {
        yield* settle
        this.passed = Math.max(this.passed, this.first ?? 0)
      } else if (outcome.body !== undefined && !this.bodies.has(outcome.body)) yield* this.read(place)
      else {
        const give = this.asked.get(outcome.stepId)
        for (const each of [this.asked, this.ungiven]) each.delete(outcome.stepId)
        const hasRivals = this.asked.size > 0
        this.count++
        this.ready.pop()
        this.passed = Math.max(this.passed, place + 1)
        give?.({ outcome, body: this.bodies.get(outcome.body ?? 0) })
        if (hasRivals) yield* settle
      }
    }
  })
}
