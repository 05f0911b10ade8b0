import { TaskRunner } from "@effect-swarm/core"
import type { Attempt, AttemptPort } from "@effect-swarm/core/internal"
import * as Effect from "effect/Effect"
import type { Runners } from "./Runners.ts"
import type { Link } from "./Link.ts"
import { relay } from "./Relay.ts"

/** A runner that can take a binding's attempts, and the definition's place among its own. */
interface Candidate {
  readonly link: Link
  readonly host: number
}

const { stringify: quote } = JSON

/** The runners for a binding, or why there is none. */
const candidatesFor = (runners: Runners, code: TaskRunner.Code, name: string): Array<Candidate> | string => {
  const binding = code.bindings.find((each) => each.name === name) ?? { name, version: "1" }
  const { group } = binding
  const links = [...runners.links].filter(({ isOpen }) => isOpen)
  const members = links.filter(({ handshake }) => group === undefined || handshake.groups.includes(group))
  const candidates = members
    .map((link) => ({ link, host: link.hostFor(code, binding) }))
    .filter(({ host }) => host >= 0)
  if (candidates.length > 0) return candidates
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
  readonly candidates = new Map<string, Array<Candidate> | string>()
  private readonly runners: Runners
  private readonly code: TaskRunner.Code
  private readonly driver: number
  private readonly reserved = new Map<string, Candidate>()
  private readonly used = new WeakSet<Link>()

  constructor(runners: Runners, code: TaskRunner.Code, driver: number, changed: () => void) {
    this.runners = runners
    this.code = code
    this.driver = driver
    this.changed = changed
  }

  private best(binding: string): Candidate | string | undefined {
    const candidates = this.candidates.get(binding) ?? candidatesFor(this.runners, this.code, binding)
    this.candidates.set(binding, candidates)
    if (typeof candidates === "string") return candidates
    let best: Candidate | undefined
    for (const candidate of candidates) if (candidate.link.free > (best?.link.free ?? 0)) best = candidate
    return best
  }

  readonly availability = (binding: string): boolean | string => {
    const best = this.best(binding)
    this.isWaiting ||= best === undefined
    return typeof best === "string" ? best : best !== undefined
  }

  reserve(taskId: string, binding: string): void {
    const candidate = this.best(binding)
    if (typeof candidate !== "object") return
    this.reserved.set(taskId, candidate)
    this.used.add(candidate.link)
    candidate.link.taken++
    this.held++
  }

  run(attempt: Attempt, port: AttemptPort): Effect.Effect<void, unknown> {
    const candidate = this.reserved.get(attempt.taskId)
    this.reserved.delete(attempt.taskId)
    const release = () => {
      this.held--
      candidate?.link.release()
    }
    if (candidate?.link.isOpen) return relay({ ...candidate, driver: this.driver, release }, attempt, port)
    if (candidate) release()
    return port.post({ _tag: "Unclaimed" })
  }

  close(): void {
    for (const { link } of this.reserved.values()) link.release()
    for (const link of this.runners.links) if (this.used.has(link)) link.send({ _tag: "Forget", driver: this.driver })
  }
}

export const make = (runners: Runners): TaskRunner.TaskRunner => {
  const placements = new Set<Placement>()
  let drivers = 0

  runners.onChange = () => {
    for (const placement of placements) {
      placement.candidates.clear()
      placement.changed()
    }
  }
  // The runs that hold the fewest slots hear first, so that a large one doesn't keep them all.
  runners.onSlot = () => {
    for (const placement of [...placements].filter(({ isWaiting }) => isWaiting).toSorted((a, b) => a.held - b.held)) {
      placement.isWaiting = false
      placement.changed()
    }
  }

  return {
    open: ({ changed, code }) =>
      Effect.acquireRelease(
        Effect.sync(() => {
          const placement = new Placement(runners, code, ++drivers, changed)
          placements.add(placement)
          return placement
        }),
        (placement) => Effect.sync(() => placements.delete(placement) && placement.close())
      )
  }
}
