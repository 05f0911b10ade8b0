import type { RunEvent, Snapshot } from "@effect-swarm/core"
import type { Expect, Work } from "./Evidence.ts"
import type { Graph } from "./Graph.ts"

const deeds: ReadonlyArray<string> = ["model.called", "tool.started", "step.started", "wait.started", "child.requested"]

/** Checks that a task does nothing before it has the permit of its binding, and that it names the limit that it waits for. */
export class Permits {
  /** The tasks whose latest pass has done something. */
  private readonly active = new Set<string>()
  private readonly graph: Graph
  private readonly expect: Expect

  constructor(graph: Graph, expect: Expect) {
    this.graph = graph
    this.expect = expect
  }

  work({ taskId }: Pick<Work, "taskId">): void {
    this.active.add(taskId)
    this.expect(!this.graph.nodes.get(taskId)?.lacksPermit, "permits", `${taskId} began before it had its permit.`)
  }

  /** Comes before the graph reads the event. */
  read(event: RunEvent): void {
    const taskId = "taskId" in event ? event.taskId : undefined
    if (taskId === undefined) return
    if (event.type === "task.started") this.active.delete(taskId)
    if (deeds.includes(event.type)) this.work({ taskId })
    if (event.type === "task.requeued" && event.reason === "unclaimed")
      this.expect(!this.active.has(taskId), "finality", `${taskId} had begun, and was requeued as if it had not.`)
  }

  snapshot({ tasks }: Snapshot): void {
    for (const { task, waitingFor } of tasks) {
      const cause = this.graph.nodes.get(task.id)?.cause
      const key = cause?.type === "task.parked" ? cause.ticket?.key : undefined
      const isNamed = key === undefined || waitingFor?.includes("the limit")
      this.expect(isNamed, "state", `A snapshot does not say that ${task.id} waits for ${key}.`)
    }
  }
}
