import type { RunEvent } from "@effect-swarm/core"
import type { Asked, Expect, Given, Work } from "./Evidence.ts"
import { fieldOf } from "./Posts.ts"
import type { Book, Ending, Entry, Steps } from "./Steps.ts"

interface Pass {
  readonly taskId: string
  readonly owner: string | undefined
  readonly asked: ReadonlyArray<Asked>
  /** The task's, as the pass began. */
  readonly book: Book
  readonly durable: number
}

/** Compares what handlers really ran and were given, pass by pass, with what is on record. */
export class Passes {
  private readonly passes: Array<Pass> = []
  /** The starts on which a step has run. */
  private readonly used = new Set<RunEvent>()
  private readonly keys = new Map<Entry, string>()
  /** The earliest time at which any pass asked for a wait to end. */
  private readonly dues = new Map<Entry, number>()
  private readonly events: ReadonlyArray<RunEvent>
  private readonly steps: Steps
  private readonly expect: Expect

  constructor(events: ReadonlyArray<RunEvent>, steps: Steps, expect: Expect) {
    this.events = events
    this.steps = steps
    this.expect = expect
  }

  private step({ idempotencyKey, idempotent, name, owner, taskId }: Extract<Work, { readonly kind: "step" }>) {
    const entry = this.steps.of(taskId).find(owner, name)
    const what = `The step ${name} of ${taskId}`
    if (!entry) return this.expect(false, "durability", `${what} ran before its start was stored.`)
    const { latest, stage } = entry
    this.expect(stage === "open" && !this.used.has(latest), "steps", `${what} ran again, with no start of its own.`)
    this.used.add(latest)
    this.expect(idempotent || !fieldOf(latest, "idempotent"), "steps", `${what} is stored as idempotent, and is not.`)
    this.expect((this.keys.get(entry) ?? idempotencyKey) === idempotencyKey, "steps", `${what} changed its key.`)
    const twin = [...this.keys].some(([other, key]) => other !== entry && key === idempotencyKey)
    this.expect(!twin, "steps", `${what} has the key of another.`)
    this.keys.set(entry, idempotencyKey)
  }

  work(work: Work): void {
    if (work.kind === "step") return this.step(work)
    if (work.kind === "model" || !work.asked) return
    const { asked, durable, taskId } = work
    const owner = work.kind === "tool" ? work.toolCallId : undefined
    this.passes.push({ taskId, owner, asked, durable, book: this.steps.of(taskId) })
  }

  /** What a handler is to be given for an ending. */
  private givenFor(ending: Ending): Omit<Given, "at"> {
    if (ending.type === "child.refused") return { failure: "refused" }
    if (ending.type === "child.ended") return { value: JSON.stringify([ending.runId, ending.status]) }
    const { body } = this.events[((ending.type === "wait.ended" && ending.value) || ending.sequence) - 1] ?? {}
    if (ending.type === "wait.ended" && ending.value === undefined) return { failure: "timeout" }
    if (ending.type === "wait.ended" || !ending.isError) return { value: JSON.stringify(body ?? null) }
    return { failure: String(fieldOf(fieldOf(body, "error"), "message")) }
  }

  /** The ending that a pass was given, if only one fits. A step's result comes before its commit, and so may never have been stored. */
  private endingOf({ durable, taskId }: Pass, entry: Entry | undefined, { given, hasRun, kind, name }: Asked) {
    if (!given) return undefined
    const endings = entry?.endings ?? []
    const before = endings.findLast(({ sequence }) => sequence <= durable)
    const candidates = [...(hasRun || !before ? [] : [before]), ...endings.filter(({ sequence }) => sequence > durable)]
    const [ending, alike] = candidates.filter((each) => {
      const { failure, value } = this.givenFor(each)
      return kind === "sleep" || (failure === given.failure && (given.value ?? value) === value)
    })
    const mayBeLost = kind === "step" && (hasRun || this.wasSupplied(entry))
    const rule = kind === "step" ? "steps" : kind === "child" ? "children" : "waits"
    this.expect(
      ending ?? mayBeLost,
      rule,
      `${taskId} was given ${given.value ?? given.failure} for ${name}, which is not on record.`
    )
    const isTimed = kind === "sleep" || (kind === "receive" && given.failure)
    if (entry && isTimed)
      this.expect(given.at >= (this.dues.get(entry) ?? 0), "waits", `${name} of ${taskId} woke early.`)
    return alike ? undefined : ending
  }

  private wasSupplied(entry: Entry | undefined) {
    return this.events.some((event) => event.type === "tool.supplied" && event.toolCallId === entry?.first.stepId)
  }

  /** Of two things that a handler waits for at once, it is given the one that ended first. */
  private judge(pass: Pass) {
    const { book, owner, taskId } = pass
    const taken = pass.asked.flatMap((asked) => {
      const ending = this.endingOf(pass, book.find(owner, asked.name), asked)
      return ending ? [{ ...asked, to: asked.to ?? 0, end: ending.sequence }] : []
    })
    for (const { end, name, to } of taken) {
      const passed = taken.find((other) => other.from < to && to < other.to && other.end < end)
      this.expect(!passed, "steps", `${taskId} was given ${name} before ${passed?.name}, which had ended first.`)
    }
  }

  /** Comes after the last event. */
  end(): void {
    const { dues, passes } = this
    for (const { asked, book, owner } of passes) {
      for (const { due, name } of asked) {
        const entry = book.find(owner, name)
        // A fork keeps the waits that its source's passes began.
        const isOwn = entry && passes.some((pass) => pass.book === book && pass.durable < entry.first.sequence)
        if (isOwn) dues.set(entry, Math.min(due, dues.get(entry) ?? Infinity))
      }
    }
    for (const pass of passes) this.judge(pass)
  }
}
