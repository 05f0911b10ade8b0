import type { RunEvent } from "@effect-swarm/core"
import { isDeepStrictEqual as isSame } from "node:util"
import type { Deadlines } from "./Deadlines.ts"
import type { EventOf, Expect, ForkRequest } from "./Evidence.ts"
import { awaitedBy, type Graph, type Node } from "./Graph.ts"
import { keeps } from "./Policies.ts"
import { fieldOf } from "./Posts.ts"
import type { Conversations } from "./Conversations.ts"
import type { Steps } from "./Steps.ts"

/** The events that a run did not copy from another. */
export const ownPart = (events: ReadonlyArray<RunEvent>): ReadonlyArray<RunEvent> =>
  events.slice(
    Math.max(
      0,
      events.findLastIndex(({ type }) => type === "run.forked")
    )
  )

/** A task that named its own run, to continue a conversation, names no run in the copy. */
const copyOf = (event: RunEvent | undefined, runId: string) => {
  if (event?.type !== "task.created" && event?.type !== "task.spawned") return event
  const from = "agent" in event.task ? event.task.continues : undefined
  return from?.runId === runId ? { ...event, task: { ...event.task, continues: { taskId: from.taskId } } } : event
}

const treeOf = (root: Node | undefined): Array<Node> => (root ? [root, ...root.children.flatMap(treeOf)] : [])

/** Checks a fork against the call that made it: what it copies, what it runs again, and what it holds for a person. */
export class Forks {
  /** The tasks that have started a child, or a call or a step that is not idempotent, before a fresh start too. */
  private readonly effectful = new Set<string>()
  private readonly events: ReadonlyArray<RunEvent>
  private readonly own: RunEvent | undefined
  private readonly request: ForkRequest
  private readonly graph: Graph
  private readonly conversations: Conversations
  private readonly steps: Steps
  private readonly deadlines: Deadlines
  private readonly expect: Expect

  constructor(
    events: ReadonlyArray<RunEvent>,
    request: ForkRequest,
    graph: Graph,
    conversations: Conversations,
    steps: Steps,
    deadlines: Deadlines,
    expect: Expect
  ) {
    this.events = events
    this.own = ownPart(events)[0]
    this.request = request
    this.graph = graph
    this.conversations = conversations
    this.steps = steps
    this.deadlines = deadlines
    this.expect = expect
    expect(this.own?.type === "run.forked", "fork", "The journal does not say that it is a fork.")
  }

  private copy({ from, sequence }: EventOf<"run.forked">) {
    const { atSequence, source, stored } = this.request
    const copied = this.events.slice(0, sequence - 1)
    const odd = copied.find((event, index) => !isSame(event, copyOf(source[index], from)))
    this.expect(!odd, "fork", `Event ${odd?.sequence} is not a copy of the source's.`)
    const end = source.findIndex(({ type }) => type === "run.ended" || type === "run.settled")
    const least = Math.min(atSequence ?? stored, end < 0 ? source.length : end)
    this.expect(copied.length >= least, "fork", `The fork keeps ${copied.length} events, and not ${least}.`)
    const ends = copied.map((event) => event.sequence + (event.together ?? 1) - 1)
    this.expect(Math.max(...ends) === copied.length, "fork", "The fork keeps a part of a decision.")
    const isFounding = copied.every(
      ({ timestamp, type }) => timestamp === copied[0]?.timestamp && type !== "task.started"
    )
    const last = ends.indexOf(copied.length) + 1
    this.expect(isFounding || last <= (atSequence ?? Infinity), "fork", `The fork keeps events past ${atSequence}.`)
  }

  /** The tasks that run again, those of them that start afresh, and the spawns that go. */
  private redone() {
    const { edits = {}, rerun } = this.request
    const nodes = [...this.graph.nodes.values()]
    const isLeft = ({ status }: Node) => (rerun ? status !== "completed" : status === "cancelled")
    const redone = new Set(nodes.filter((node) => node.id in edits || isLeft(node)))
    const afresh = new Set(nodes.filter(({ id }) => id in edits))
    const dropped = new Set<Node>()
    const awaits = (node: Node, other: Node) =>
      awaitedBy(node).includes(other.id) ||
      node.plan.afterTree?.some((id) => treeOf(this.graph.nodes.get(id)).includes(other))
    for (const node of redone) {
      const spawns = edits[node.id]?.output === undefined ? node.children.filter((child) => child.followsParent) : []
      for (const child of spawns) for (const set of [redone, dropped]) set.add(child)
      for (const other of nodes) if (awaits(other, node)) for (const set of [redone, afresh]) set.add(other)
    }
    return { reopened: [...redone].filter((node) => !dropped.has(node)), afresh, dropped }
  }

  /** What the task has done that it would do again. */
  private effectOf(node: Node, isAfresh: boolean) {
    const { attempt, cause, id, plan, previous, status } = node
    const { rerun } = this.request
    if (isAfresh && this.effectful.has(id)) return "has made a call that is not idempotent"
    if (!isAfresh && this.steps.lacksChild(id)) return "would start its child again"
    if (attempt === 0 || this.conversations.isSafe(node)) return undefined
    const wasCancelled = status === "cancelled" && previous === "running"
    if ("agent" in plan) return wasCancelled && !rerun && !isAfresh ? "was cut off by a cancellation" : undefined
    const timedOut = cause.type === "task.failed" && cause.error._tag === "TaskTimeout"
    const isCutOff =
      wasCancelled || timedOut || (status === "running" && !node.lacksPermit) || this.deadlines.cutOffs.has(cause)
    if (isCutOff) return "was cut off, and is not safe"
    return rerun && status === "completed" ? "has completed, and is not safe" : undefined
  }

  private decide(event: EventOf<"run.forked">) {
    const { edits = {}, retryTaskIds = [] } = this.request
    const { afresh, dropped, reopened } = this.redone()
    const decision = this.events.slice(event.sequence, event.sequence + (event.together ?? 1) - 1)
    const find = (type: string, id: string) =>
      decision.find((each) => each.type === type && fieldOf(each, "taskId") === id)
    for (const [name, due] of [
      ["reopened", reopened],
      ["dropped", [...dropped]]
    ] as const) {
      const [got, wanted] = [event[name].toSorted(), due.map(({ id }) => id).toSorted()]
      this.expect(isSame(got, wanted), "fork", `The fork ${name} [${got}], and not [${wanted}].`)
    }
    const spawnsOf = (node: Node): Array<Node> =>
      node.children
        .filter((child) => dropped.has(child) && !retryTaskIds.includes(child.id))
        .flatMap((child) => [child, ...spawnsOf(child)])
    for (const node of reopened) {
      const { id } = node
      const { output, ...content } = edits[id] ?? {}
      const isEdited = Object.entries(content).every(([name, value]) =>
        isSame(fieldOf(find("task.edited", id)?.body, name), value)
      )
      this.expect(
        isEdited && isSame(find("task.completed", id)?.body, output),
        "fork",
        `${id} is not as it was edited.`
      )
      if (output !== undefined) continue
      const { threads } = this.conversations.of(id)
      const isReset = find("agent.reset", id) !== undefined
      if (threads.size > 0 || this.steps.hasOwn(id))
        this.expect(isReset === afresh.has(node), "fork", `${id} ${isReset ? "lost" : "kept"} its conversation.`)
      const effects = retryTaskIds.includes(id)
        ? []
        : [
            !(id in edits) && this.effectOf(node, afresh.has(node)),
            ...spawnsOf(node).map((spawn) => this.effectOf(spawn, true) && `would spawn ${spawn.id} anew`)
          ]
      const isInDoubt = node.status !== "completed" && this.conversations.isInDoubt(id)
      const effect = isInDoubt ? "has a call in doubt" : effects.find((each) => typeof each === "string")
      const isHeld = effect === undefined || find("task.interrupted", id)
      this.expect(isHeld, "fork-effect", `${id} ${effect}, and is to run again unasked.`)
    }
    for (const node of this.graph.open) {
      const { id } = node
      if (reopened.includes(node) || dropped.has(node) || retryTaskIds.includes(id) || !this.steps.lacksChild(id))
        continue
      this.expect(find("task.interrupted", id), "fork-effect", `${id} would start its child again unasked.`)
    }
    const rulesIn = (events: ReadonlyArray<RunEvent>) => events.findLast((each) => each.type === "run.tightened")?.rules
    const [before, now] = [
      rulesIn(this.request.source.slice(0, this.request.stored)),
      rulesIn(decision) ?? this.graph.rules
    ]
    this.expect(keeps(now?.policy ?? {}, before?.policy ?? {}), "fork", "The fork's policy is wider than its source's.")
  }

  /** Comes before the other readers. */
  read(event: RunEvent): void {
    const isCall = event.type === "tool.started" || event.type === "step.started"
    if ((isCall && !event.idempotent) || event.type === "child.requested") this.effectful.add(event.taskId)
    if (event.type !== "run.forked") return
    if (event === this.own) {
      this.copy(event)
      this.decide(event)
    }
    for (const id of event.dropped) this.effectful.delete(id)
  }
}
