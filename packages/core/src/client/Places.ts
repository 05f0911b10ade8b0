import type { Turn } from "../ports/SwarmStore.ts"
import type { Driver } from "../scheduler/Scheduler.ts"

const heldUpPerPlace = 4

/** A worker's places. A run that only waits keeps its own until a due one needs it. */
export class Places {
  readonly drivers = new Set<Driver>()
  /** Those whose places the latest claim counted on. One may have woken since, and then leaves at the end of its step. */
  private waiting: ReadonlySet<Driver> = new Set()
  private heldUp = 0

  constructor(
    private readonly capacity: number,
    private readonly perScope?: number
  ) {}

  /**
   * What a claim may take now. A run that is held up by a limit can't leave, so it stays beside the places, and counts only
   * toward its scope's share. Otherwise a tenant that its own limit slows would fill them all.
   */
  vacancies(): { readonly limit: number } & Pick<Turn, "perScope" | "placed"> {
    const { capacity, drivers } = this
    this.waiting = new Set([...drivers].filter((driver) => driver.isWaiting()))
    const staying = [...drivers].filter((driver) => !this.waiting.has(driver))
    this.heldUp = Math.min(staying.filter((driver) => driver.isHeldUp()).length, heldUpPerPlace * capacity)
    const limit = Math.max(0, capacity - staying.length + this.heldUp)
    const perScope = this.perScope ?? (this.heldUp > 0 ? capacity : undefined)
    if (perScope === undefined) return { limit }
    const placed = new Map<string, number>()
    for (const { run } of staying) placed.set(run.scope, (placed.get(run.scope) ?? 0) + 1)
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
    if (drivers.size >= capacity) this.makeRoom([...drivers], capacity + this.heldUp)
    drivers.add(driver)
  }
}
