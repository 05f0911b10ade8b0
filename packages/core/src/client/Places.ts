import type { Turn } from "../ports/SwarmStore.ts"
import type { Driver } from "../scheduler/Scheduler.ts"

/** A worker's places. A run that only waits keeps its own until a due one needs it. */
export class Places {
  readonly drivers = new Set<Driver>()

  constructor(
    private readonly capacity: number,
    private readonly perScope?: number
  ) {}

  private get busy() {
    return [...this.drivers].filter((driver) => !driver.isWaiting())
  }

  get room(): number {
    return Math.max(0, this.capacity - this.busy.length)
  }

  /** What keeps a claim within `perScope`. */
  get shares(): Pick<Turn, "perScope" | "placed"> {
    const { perScope } = this
    if (perScope === undefined) return {}
    const placed = new Map<string, number>()
    for (const { run } of this.busy) placed.set(run.scope, (placed.get(run.scope) ?? 0) + 1)
    return { perScope, placed: [...placed] }
  }

  private makeRoom(among: ReadonlyArray<Driver>, most: number) {
    for (const driver of among.filter((each) => each.isWaiting()).slice(0, Math.max(0, among.length + 1 - most))) {
      this.drivers.delete(driver)
      driver.leave("waiting")
    }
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
