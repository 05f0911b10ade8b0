import type { RunEvent } from "@effect-swarm/core"
import type { EventOf, Evidence, Expect } from "./Evidence.ts"
import type { Graph } from "./Graph.ts"
import { changeOfTool } from "./Receipts.ts"

type Policy = Pick<
  EventOf<"run.started">["rules"]["policy"],
  "tools" | "models" | "needsApproval" | "maxSteps" | "deadlineAfter" | "deadlineAt"
>

const isWithin = (names: ReadonlyArray<string> | undefined, bounds: ReadonlyArray<string> | undefined) =>
  !bounds || names?.every((name) => bounds.includes(name))

export const keeps = (policy: Policy, bounds: Policy): boolean | undefined =>
  isWithin(policy.tools, bounds.tools) &&
  isWithin(policy.models, bounds.models) &&
  isWithin(bounds.needsApproval ?? [], policy.needsApproval ?? []) &&
  (["maxSteps", "deadlineAfter", "deadlineAt"] as const).every(
    (name) => (policy[name] ?? Infinity) <= (bounds[name] ?? Infinity)
  )

/** Checks that a run's policy only narrows, that it takes in each accepted one, and that later calls keep to it. */
export class Policies {
  private accepted: Array<Policy> = []
  private previous: RunEvent | undefined
  private readonly graph: Graph
  private readonly sent: Evidence["sent"]
  private readonly expect: Expect

  constructor(graph: Graph, sent: Evidence["sent"], expect: Expect) {
    this.graph = graph
    this.sent = sent
    this.expect = expect
  }

  private allow(taskId: string, kind: "tools" | "models", name: string) {
    const node = this.graph.nodes.get(taskId)
    const policies = [this.graph.rules?.policy, node && this.graph.rulesOf(node)?.policy, ...this.accepted]
    const isAllowed = policies.every((policy) => isWithin([name], policy?.[kind]))
    this.expect(isAllowed, "policy", `${taskId} called ${name}, which the policy forbids.`)
  }

  /** Comes before the graph reads the event. */
  read(event: RunEvent): void {
    const { previous } = this
    this.previous = event
    switch (event.type) {
      case "request.accepted": {
        const policy = this.sent?.get(event.by ?? "")?.policy
        return void (policy && this.accepted.push({ ...policy, deadlineAfter: policy.deadline }))
      }
      case "run.tightened":
        return this.expect(keeps(event.rules.policy, this.graph.rules?.policy ?? {}), "policy", "The policy widened.")
      case "model.called":
        return this.allow(event.taskId, "models", event.model)
      case "tool.started":
      case "tool.delegated":
        return this.allow(event.taskId, "tools", event.tool)
      case "tool.finished":
        // A board tool has no start, so it shows only by its effect.
        if (!event.isError && changeOfTool.has(event.tool) && previous && "channel" in previous)
          this.allow(event.taskId, "tools", event.tool)
    }
  }

  commit(): void {
    const isKept = this.accepted.every((policy) => keeps(this.graph.rules?.policy ?? {}, policy))
    this.expect(isKept, "policy", "A tighter policy was accepted, and the run's rules lack it.")
    this.accepted = []
  }
}
