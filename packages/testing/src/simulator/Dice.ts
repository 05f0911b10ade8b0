import * as Hash from "effect/Hash"
import { PCGRandom } from "effect/Utils"

/** Seeded choices. Each purpose has a stream of its own, so removing one part of a scenario leaves the others alone. */
export class Dice {
  private readonly random: PCGRandom

  constructor(seed: number, purpose: string) {
    this.random = new PCGRandom(Hash.string(purpose), seed)
    // The first numbers of neighbouring seeds resemble each other.
    this.random.number()
  }

  fraction(): number {
    return this.random.number()
  }

  chance(probability: number): boolean {
    return this.fraction() < probability
  }

  /** Both ends are included. */
  between(least: number, most: number): number {
    return least + Math.floor(this.fraction() * (most - least + 1))
  }

  pick<const Items extends readonly [unknown, ...Array<unknown>]>(items: Items): Items[number] {
    return items[this.between(0, items.length - 1)]
  }

  any<A>(items: ReadonlyArray<A>): A | undefined {
    return items[this.between(0, items.length - 1)]
  }

  maybe<const A>(probability: number, value: A): A | undefined {
    return this.chance(probability) ? value : undefined
  }
}
