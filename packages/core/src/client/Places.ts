import type { Turn } from "../ports/SwarmStore.ts"
import type { Driver } from "../scheduler/Scheduler.ts"

/** A worker's places. A run that only waits keeps its own until a due one needs it. */
export class Places {
  readonly drivers = new Set<Driver>()
  /** Those whose places the latest claim counted on. One may have woken since, and then leaves at the end of its step. */
  private waiting: ReadonlySet<Driver> = new Set()

  constructor(
    private readonly capacity: number,
    private readonly perScope?: number
  ) {}

  /** What a claim may take now. */
  vacancies(): { readonly limit: number } & Pick<Turn, "perScope" | "placed"> {
    const { capacity, drivers, perScope } = this
    this.waiting = new Set([...drivers].filter((driver) => driver.isWaiting()))
    const limit = Math.max(0, capacity - drivers.size + this.waiting.size)
    if (perScope === undefined) return { limit }
    const placed = new Map<string, number>()
    for (const driver of drivers)
      if (!this.waiting.has(driver)) placed.set(driver.run.scope, (placed.get(driver.run.scope) ?? 0) + 1)
    return { limit, perScope, placed: [...placed] }
  }

  private makeRoom(among: ReadonlyArray<Driver>, most: number) {
    if (among.length < most) return
    const driver = among.find((each) => each.isWaiting()) ?? among.find((each) => this.waiting.has(each))
    if (driver && this.drivers.delete(driver)) driver.leave("parking")
  }

  add(driver: Driver): void {
    const { capacity, drivers, perScope } = this
    if (perScope !== undefined)
      this.makeRoom(
        [...drivers].filter(({ run }) => run.scope === driver.run.scope),
        perScope
      )
    if (drivers.size >= capacity) this.makeRoom([...drivers], capacity)
    drivers.add(driver)
  }
}
