import { TaskRunner } from "@effect-swarm/core"
import { type Attempt, type AttemptPort } from "@effect-swarm/core/internal"
import * as Effect from "effect/Effect"
import type { Fleet } from "./Fleet.ts"
import type { Link } from "./Link.ts"
import { relay } from "./Relay.ts"

/** A runner that can take a binding's attempts, and the definition's place among its own. */
interface Seat {
  readonly link: Link
  readonly host: number
}

const { stringify: quote } = JSON

/** The runners for a binding, or why there is none. */
const seatsFor = (fleet: Fleet, code: TaskRunner.Code, name: string): Array<Seat> | string => {
  const binding = code.bindings.find((each) => each.name === name) ?? { name, version: "1" }
  const { group } = binding
  const links = [...fleet.links].filter(({ isOpen }) => isOpen)
  const members = links.filter(({ welcome }) => group === undefined || welcome.groups.includes(group))
  const seats = members.map((link) => ({ link, host: link.hostFor(code, binding) })).filter(({ host }) => host >= 0)
  if (seats.length > 0) return seats
  const none = group === undefined ? "No runner" : `No runner in the group ${quote(group)}`
  if (members.length === 0) return `${none} is available.`
  return `${none} has version ${quote(code.version)} of ${quote(code.definition)} with version ${quote(binding.version)} of ${quote(name)}, on this release of effect-swarm.`
}

/** Gives each of one driver's attempts to the runner with the most free slots. */
class Placement implements TaskRunner.Slots {
  /** The slots that it has reserved or filled. */
  held = 0
  /** Whether a task of its run has found every slot taken. */
  isWaiting = false
  readonly changed: () => void
  readonly seats = new Map<string, Array<Seat> | string>()
  private readonly fleet: Fleet
  private readonly code: TaskRunner.Code
  private readonly driver: number
  private readonly reserved = new Map<string, Seat>()
  private readonly used = new WeakSet<Link>()

  constructor(fleet: Fleet, code: TaskRunner.Code, driver: number, changed: () => void) {
    this.fleet = fleet
    this.code = code
    this.driver = driver
    this.changed = changed
  }

  private best(binding: string): Seat | string | undefined {
    const seats = this.seats.get(binding) ?? seatsFor(this.fleet, this.code, binding)
    this.seats.set(binding, seats)
    if (typeof seats === "string") return seats
    let best: Seat | undefined
    for (const seat of seats) if (seat.link.free > (best?.link.free ?? 0)) best = seat
    return best
  }

  readonly availability = (binding: string): boolean | string => {
    const best = this.best(binding)
    this.isWaiting ||= best === undefined
    return typeof best === "string" ? best : best !== undefined
  }

  reserve(taskId: string, binding: string): void {
    const seat = this.best(binding)
    if (typeof seat !== "object") return
    this.reserved.set(taskId, seat)
    this.used.add(seat.link)
    seat.link.taken++
    this.held++
  }

  run(attempt: Attempt, port: AttemptPort): Effect.Effect<void, unknown> {
    const seat = this.reserved.get(attempt.taskId)
    this.reserved.delete(attempt.taskId)
    const release = () => {
      this.held--
      seat?.link.release()
    }
    if (seat?.link.isOpen) return relay({ ...seat, driver: this.driver, release }, attempt, port)
    if (seat) release()
    return port.post({ _tag: "Unclaimed" })
  }

  close(): void {
    for (const { link } of this.reserved.values()) link.release()
    for (const link of this.fleet.links) if (this.used.has(link)) link.send({ _tag: "Forget", driver: this.driver })
  }
}

export const make = (fleet: Fleet): TaskRunner.TaskRunner => {
  const placements = new Set<Placement>()
  let drivers = 0

  fleet.onChange = () => {
    for (const placement of placements) {
      placement.seats.clear()
      placement.changed()
    }
  }
  // The runs that hold the fewest slots hear first, so that a large one doesn't keep them all.
  fleet.onSlot = () => {
    for (const placement of [...placements].filter(({ isWaiting }) => isWaiting).toSorted((a, b) => a.held - b.held)) {
      placement.isWaiting = false
      placement.changed()
    }
  }

  return {
    open: ({ changed, code }) =>
      Effect.acquireRelease(
        Effect.sync(() => {
          const placement = new Placement(fleet, code, ++drivers, changed)
          placements.add(placement)
          return placement
        }),
        (placement) => Effect.sync(() => placements.delete(placement) && placement.close())
      )
  }
}
