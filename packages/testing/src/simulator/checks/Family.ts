import type { RunEvent } from "@effect-swarm/core"
import type { Commit, EventOf, Evidence, Expect, Work } from "./Evidence.ts"
import type { Graph } from "./Graph.ts"

/** Checks what a run's own journal says of its children, of its parent and of `onSettled`. */
export class Family {
  /** The unfinished children and runs of ticks, with whether each is known to exist. */
  readonly children = new Map<string, boolean>()
  private readonly ended = new Set<string>()
  private start: EventOf<"run.started"> | undefined
  private parent: EventOf<"run.started">["parent"]
  private isConfirmed = false
  private told: string | undefined
  private notified: EventOf<"run.notified"> | undefined
  private readonly graph: Graph
  private readonly sights: Evidence["sights"]
  private readonly expect: Expect

  constructor(graph: Graph, sights: Evidence["sights"], expect: Expect) {
    this.graph = graph
    this.sights = sights
    this.expect = expect
  }

  private add(runId: string) {
    this.expect(!this.children.has(runId) && !this.ended.has(runId), "children", `${runId} was asked for twice.`)
    this.children.set(runId, false)
  }

  private hear({ runId, type }: EventOf<"child.started" | "child.reported" | "child.raised" | "child.ended">) {
    const exists = this.children.get(runId)
    const isNews = type === "child.started" ? exists === false : exists !== undefined
    this.expect(isNews, "children", `${type} came twice for ${runId}, or after its end.`)
    if (type !== "child.raised") this.children.set(runId, true)
    if (type === "child.ended" && this.children.delete(runId)) this.ended.add(runId)
  }

  private notify(event: EventOf<"run.notified">) {
    this.expect(!this.notified, "cleanup", "The outcome of onSettled is on record twice.")
    this.notified = event
    if (!this.sights) return
    const calls = this.sights.flatMap((sight) => (sight.kind === "snapshot" && sight.settledKey ? [sight] : []))
    const made = calls.filter(({ durable }) => durable < event.sequence).length
    this.expect(made >= (event.error ? 5 : 1), "cleanup", `onSettled is on record as done after ${made} call(s).`)
    const isAlike = calls.every(
      ({ settledKey, snapshot }) => settledKey === calls[0]?.settledKey && snapshot.run.status === this.graph.status
    )
    this.expect(isAlike, "cleanup", "The calls of onSettled differ in their key, or came before the run's end.")
  }

  private settle({ status }: EventOf<"run.settled">) {
    this.expect(!this.parent || this.told === status, "children", "The run settled without telling its parent.")
    this.expect(!this.graph.rules?.hasOnSettled || this.notified, "cleanup", "The run settled without its onSettled.")
  }

  commit({ status, wakeAt }: Commit): void {
    const isUntold = this.parent?.taskId !== undefined && (this.told ?? "running") !== status
    this.expect(!isUntold || wakeAt !== null, "children", `The run will never tell its parent that it is ${status}.`)
  }

  work(work: Work): void {
    if (work.kind !== "reducer" || !("scheduledAt" in work)) return
    this.expect(
      work.scheduledAt === this.start?.tick?.at,
      "ticks",
      `${work.taskId} was told another tick than its run's.`
    )
  }

  /** Comes before the graph reads the event. */
  read(event: RunEvent): void {
    switch (event.type) {
      case "run.started":
        this.start = event
        return void (this.parent = event.parent)
      case "run.forked":
        this.parent = undefined
        return this.children.clear()
      case "parent.confirmed":
        return void (this.isConfirmed = true)
      case "task.started":
        return this.expect(
          !this.parent || this.isConfirmed,
          "children",
          "A child began before it knew that it is awaited."
        )
      case "parent.told":
        return void (this.told = event.status)
      case "child.requested":
      case "schedule.fired":
        return this.add(event.runId)
      case "schedule.skipped":
        return void this.children.delete(event.runId ?? "")
      case "child.started":
      case "child.reported":
      case "child.raised":
      case "child.ended":
        return this.hear(event)
      case "run.notified":
        return this.notify(event)
      case "run.ended":
      case "run.settled":
        // The runs of a schedule outlive it.
        this.expect(this.children.size === 0 || this.graph.isSchedule, "children", "The run ended before its children.")
        if (event.type === "run.settled") this.settle(event)
    }
  }
}
