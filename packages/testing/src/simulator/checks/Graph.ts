import type { RunEvent, RunStatus, TaskStatus } from "@effect-swarm/core"
import * as Duration from "effect/Duration"
import type { EventOf, Expect } from "./Evidence.ts"

export interface Node {
  readonly id: string
  readonly plan: EventOf<"task.created">["task"]
  readonly binding: string
  readonly born: number
  readonly depth: number
  /** Whether it was spawned as its parent ended. */
  readonly followsParent: boolean
  children: Array<Node>
  status: TaskStatus
  attempt: number
  failures: number
  inherited: boolean
  /** Whether its `delay` has yet to begin. */
  isEarly: boolean
  /** Whether it is to be cancelled once its attempt has stopped. */
  cancelling: boolean
  /** Whether its latest pass has yet to get the permit of its binding. */
  lacksPermit: boolean
  /** Whether it was woken from a line, and so may start before others. */
  isCalled: boolean
  /** The status that it had before this one. */
  previous: TaskStatus
  /** The event that gave it its status. */
  cause: RunEvent
}

/** For each event that moves a task: the statuses that it may leave, and the one that it enters. */
const moves: Partial<Record<RunEvent["type"], readonly [from: ReadonlyArray<TaskStatus>, to: TaskStatus]>> = {
  "task.started": [["pending"], "running"],
  "task.completed": [["running", "needs_reconciliation"], "completed"],
  "task.failed": [["running", "needs_reconciliation", "pending"], "failed"],
  "task.retrying": [["running"], "waiting"],
  "task.waiting": [["running"], "waiting"],
  "task.delayed": [["pending"], "waiting"],
  "task.parked": [["running"], "waiting"],
  "task.requeued": [["running", "waiting", "suspended", "needs_reconciliation"], "pending"],
  "task.suspended": [["running"], "suspended"],
  "task.interrupted": [["running"], "needs_reconciliation"],
  "task.blocked": [["pending"], "blocked"],
  "task.cancelled": [["pending", "running", "waiting", "suspended", "needs_reconciliation"], "cancelled"]
}

/** A pattern that set a task aside may end it from there, or suspend it. */
const isSetAside = ({ cause }: Node) =>
  cause.type === "task.waiting" || (cause.type === "task.suspended" && cause.error?._tag === "ModelRefusal")

export const isParked = ({ cause }: Node): boolean => cause.type === "task.parked"

export const millisOf = (time: number | string): number => Duration.toMillis(time as Duration.DurationInput)

/** What may follow a run's end. */
const afterEnd: ReadonlyArray<string> = ["run.resumed", "parent.told", "run.notified", "run.settled"]

const requeuedFrom: Record<EventOf<"task.requeued">["reason"], ReadonlyArray<TaskStatus>> = {
  delayed: ["waiting"],
  retry: ["waiting"],
  woken: ["waiting", "suspended"],
  replay: ["running"],
  drained: ["running"],
  unclaimed: ["running"],
  tightened: ["running"],
  answered: ["running", "suspended"],
  reconciled: ["needs_reconciliation"]
}

/** The order of starts is checked against every open task, which would be too slow in a larger run. */
const maxOpenToCompare = 200

/** Where nobody set a limit, it bounds the tasks that no cohort does. */
const defaultConcurrency = 5

export const hasEnded = (node: Node | undefined) =>
  node !== undefined && ["completed", "failed", "blocked", "cancelled"].includes(node.status)

const treeHasEnded = (root: Node | undefined) => {
  const nodes = [root]
  for (const node of nodes) for (const child of node?.children ?? []) nodes.push(child)
  return nodes.every(hasEnded)
}

/** The tasks of its own run whose end a task waits for. */
export const awaitedBy = ({ plan }: Node): Array<string> => [
  ...(plan.dependsOn ?? []),
  ...(plan.after ?? []),
  ...(plan.afterTree ?? []),
  ...("agent" in plan && plan.continues && plan.continues.runId === undefined ? [plan.continues.taskId] : [])
]

export const authorOf = ({ id, plan }: Node): string => plan.member ?? id

export const channelOf = ({ plan }: Node): string => plan.group ?? "main"

export const endsAttempt = (event: RunEvent): boolean => event.type in moves && event.type !== "task.started"

/** Follows a run's tasks, and checks each move. */
export class Graph {
  readonly nodes = new Map<string, Node>()
  readonly open = new Set<Node>()
  readonly running = new Set<Node>()
  rules: EventOf<"run.started">["rules"] | undefined
  status: RunStatus = "running"
  cancelling = false
  /** Whether a colony has said that it ends, which cancels those of its agents that are awake. */
  disbanded = false
  /** Whether the run is a colony's. */
  isColony = false
  isSchedule = false
  isSettled = false
  /** Whether the events now being read are the effects of an accepted request. */
  requested = false
  /** The task whose spawns were stored, and whose end must come next. */
  spawner: Node | undefined
  /** The last event of the latest fork's own decision, or 0 in a run that is no fork. */
  forkedUpTo = 0
  private readonly expect: Expect

  constructor(expect: Expect) {
    this.expect = expect
  }

  rulesOf(node: Node) {
    return this.rules?.bindings.find(({ name }) => name === node.binding)
  }

  replayOf(node: Node) {
    return node.plan.replay ?? this.rulesOf(node)?.replay
  }

  /** A blocked task may end before the one that it continues. */
  private conversationHasEnded(id: string): boolean {
    const node = this.nodes.get(id)
    const from = node && "agent" in node.plan && !node.inherited ? node.plan.continues : undefined
    return hasEnded(node) && (!from || from.runId !== undefined || this.conversationHasEnded(from.taskId))
  }

  private isReady({ inherited, plan }: Node) {
    const continues = "agent" in plan ? plan.continues : undefined
    const at = (id: string) => this.nodes.get(id)
    return (
      (plan.dependsOn ?? []).every((id) => at(id)?.status === "completed") &&
      (plan.after ?? []).every((id) => hasEnded(at(id))) &&
      (plan.afterTree ?? []).every((id) => treeHasEnded(at(id))) &&
      (!continues || inherited || this.conversationHasEnded(continues.taskId))
    )
  }

  private hasRoom(node: Node) {
    const alike = [...this.running].filter(({ binding }) => binding === node.binding)
    const { cohort } = node.plan
    const fellows = [...this.running].filter(({ plan }) => plan.cohort?.id === cohort?.id)
    const loose = [...this.running].filter(({ plan }) => plan.cohort?.concurrency === undefined)
    const limit = this.rules?.concurrency
    return (
      fellows.length < (cohort?.concurrency ?? Infinity) &&
      (limit === undefined
        ? cohort?.concurrency !== undefined || loose.length < defaultConcurrency
        : this.running.size < limit) &&
      alike.length < (this.rulesOf(node)?.concurrency ?? Infinity)
    )
  }

  /** As many tasks of its agent as may run at once wait for their model already. */
  private isBehindLine({ attempt, binding }: Node) {
    const inLine = ({ binding: other, cause }: Node) =>
      other === binding && cause.type === "task.parked" && cause.ticket?.isCommon
    return attempt === 0 && [...this.open].filter(inLine).length >= (this.rules?.concurrency ?? defaultConcurrency)
  }

  private startable() {
    return [...this.open].filter(
      (node) =>
        node.status === "pending" &&
        !node.isEarly &&
        this.isReady(node) &&
        this.hasRoom(node) &&
        !this.isBehindLine(node)
    )
  }

  private create(event: EventOf<"task.created" | "task.spawned">) {
    const { task: plan, taskId: id } = event
    const spawn = event.type === "task.spawned" ? event : undefined
    const parent = spawn && this.nodes.get(spawn.parentId)
    const node: Node = {
      id,
      plan,
      binding: "agent" in plan ? plan.agent : plan.reducer,
      born: event.sequence,
      depth: parent ? parent.depth + (spawn?.continuation ? 0 : 1) : 0,
      followsParent: spawn !== undefined && !spawn.midTask,
      children: [],
      status: "pending",
      attempt: 0,
      failures: 0,
      inherited: false,
      isEarly: plan.delay !== undefined,
      cancelling: false,
      lacksPermit: false,
      isCalled: false,
      previous: "pending",
      cause: event
    }
    this.expect(!this.nodes.has(id), "finality", `A second task has the id ${id}.`)
    this.nodes.set(id, node)
    this.open.add(node)
    if (!spawn) return
    this.expect(parent?.status === "running", "atomicity", `${id} was spawned by a task that is not running.`)
    const siblings = parent?.children.push(node) ?? 0
    const { maxSpawnDepth = 0, maxSpawnPerTask = 0, maxTasks = 0 } = this.rules?.dynamic ?? {}
    const fits = this.nodes.size <= maxTasks && node.depth <= maxSpawnDepth && siblings <= maxSpawnPerTask
    this.expect(fits, "order", `${id} was spawned past a limit of the run.`)
    if (!spawn.midTask) this.spawner = parent
  }

  private start(node: Node, { attempt, awaitsPermit = false }: EventOf<"task.started">) {
    const { cause, id } = node
    this.expect(this.isReady(node), "order", `${id} started before its dependencies allowed.`)
    this.expect(!node.isEarly, "waits", `${id} started without its delay.`)
    this.expect(this.hasRoom(node), "order", `${id} started past a concurrency limit.`)
    this.expect(!this.cancelling && !node.cancelling, "order", `${id} started while it was being cancelled.`)
    const lead = (other: Node) =>
      Number(other.isCalled) - Number(node.isCalled) ||
      (other.plan.priority ?? 0) - (node.plan.priority ?? 0) ||
      node.born - other.born
    const ahead = this.open.size <= maxOpenToCompare ? this.startable().find((other) => lead(other) > 0) : undefined
    this.expect(!ahead, "order", `${id} started ahead of ${ahead?.id}.`)
    const carriesOn =
      cause.type === "task.requeued" &&
      ["answered", "drained", "tightened", "woken", "unclaimed"].includes(cause.reason)
    this.expect(attempt === node.attempt + (carriesOn ? 0 : 1), "state", `${id} has the wrong attempt number.`)
    Object.assign(node, { attempt, lacksPermit: awaitsPermit })
  }

  private justify(node: Node, event: RunEvent) {
    const { cause, id, plan, status } = node
    if (status === "needs_reconciliation" && event.type !== "task.cancelled" && event.type !== "task.interrupted")
      this.expect(this.requested, "finality", `${id} was reconciled, and nobody asked for it.`)
    if (event.type === "task.started") this.start(node, event)
    if (event.type === "task.cancelled")
      this.expect(
        this.cancelling || this.disbanded || node.cancelling || this.requested,
        "finality",
        `${id} was cancelled unasked.`
      )
    if (event.type === "task.delayed") {
      const isDue = node.isEarly && this.isReady(node) && event.at >= event.timestamp + millisOf(plan.delay ?? 0)
      this.expect(isDue, "waits", `The delay of ${id} does not count from when it was ready.`)
      node.isEarly = false
    }
    if (event.type === "task.retrying")
      this.expect(++node.failures < (plan.retry?.attempts ?? Infinity), "finality", `${id} was retried too often.`)
    if (event.type === "task.requeued") {
      const isWoken = isParked(node) && ["woken", "answered", "tightened"].includes(event.reason)
      const fits = isParked(node) ? isWoken : requeuedFrom[event.reason].includes(status)
      this.expect(fits, "finality", `${id} was ${status}: no ${event.reason}.`)
      this.expect(
        cause.type !== "task.delayed" || event.timestamp >= cause.at,
        "waits",
        `The delay of ${id} ended early.`
      )
      const early = cause.type === "task.retrying" && event.timestamp < cause.at
      this.expect(!early, "order", `${id} was retried before its time.`)
    }
    if (event.type === "task.blocked") {
      const other = this.nodes.get(event.dependency)
      const doomed = plan.dependsOn?.includes(event.dependency) && hasEnded(other) && other?.status !== "completed"
      // A fork drops spawns, and their parent may never spawn them again.
      const isGone = this.forkedUpTo > 0 && !other && awaitedBy(node).includes(event.dependency)
      this.expect(doomed || isGone, "order", `${id} was blocked by ${event.dependency}, which is no failed dependency.`)
    }
  }

  private move(event: RunEvent, taskId: string) {
    const [node, move] = [this.nodes.get(taskId), moves[event.type]]
    if (!node) return this.expect(false, "state", `${event.type} names ${taskId}, and there is no such task.`)
    if (event.type !== "budget.raised" && !/^child\.(?!requested)/.test(event.type))
      this.expect(!hasEnded(node), "finality", `${taskId} is ${node.status}, and still got ${event.type}.`)
    if (event.type === "permit.taken") node.lacksPermit = false
    if (event.type === "agent.inherited") node.inherited = true
    if (event.type === "task.cancelling") {
      this.expect(this.requested && node.status === "running", "finality", `${taskId} is being cancelled unasked.`)
      node.cancelling = true
    }
    if (!move) return
    const isSetByFork = event.sequence <= this.forkedUpTo && node.cause.type === "run.forked"
    this.expect(
      move[0].includes(node.status) ||
        (isSetByFork && ["completed", "needs_reconciliation"].includes(move[1])) ||
        // A fork holds any task that lacks the outcome of its child.
        (event.sequence <= this.forkedUpTo && move[1] === "needs_reconciliation") ||
        (isParked(node) && event.type === "task.parked") ||
        (isSetAside(node) && event.type !== "task.started"),
      "finality",
      `${taskId} got ${event.type} while ${node.status}.`
    )
    this.justify(node, event)
    node.isCalled =
      event.type === "task.requeued" && node.cause.type === "task.parked" && node.cause.ticket !== undefined
    node.previous = node.status
    node.status = event.type === "task.parked" ? event.status : move[1]
    node.cause = event
    this.running.delete(node)
    if (node.status === "running") this.running.add(node)
    if (hasEnded(node)) this.open.delete(node)
  }

  private settle(status: RunStatus) {
    this.expect(this.open.size === 0, "cleanup", `The run finished with ${this.open.size} unfinished task(s).`)
    const flawed = [...this.nodes.values()].some((node) => node.status !== "completed" && !node.plan.optional)
    const due = this.cancelling ? "cancelled" : flawed ? "partial" : "completed"
    this.expect(status === due, "state", `The run is ${status}, and its tasks make it ${due}.`)
    this.status = status
  }

  private suspend() {
    const busy =
      this.startable()[0] ??
      [...this.open].find(
        (node) => ["running", "waiting"].includes(node.status) && !isSetAside(node) && !isParked(node)
      )
    this.expect(!busy, "liveness", `The run was suspended while ${busy?.id} could go on.`)
    const held = [...this.open].some(({ status }) => status !== "pending")
    this.expect(held && !this.cancelling, "liveness", "The run was suspended, and no answer could move it.")
    this.status = "suspended"
  }

  private fork(event: EventOf<"run.forked">) {
    const { dropped, reopened, sequence, together = 1 } = event
    Object.assign(this, { status: "running", cancelling: false, disbanded: false, requested: false })
    for (const node of this.nodes.values()) node.cancelling = false
    this.forkedUpTo = sequence + together - 1
    for (const id of [...reopened, ...dropped]) {
      const node = this.nodes.get(id)
      this.expect(node, "fork", `The fork names ${id}, and there is no such task.`)
      if (!node) continue
      Object.assign(node, { status: "pending", failures: 0, isCalled: false, cause: event })
      node.isEarly = node.attempt === 0 && node.plan.delay !== undefined
      this.running.delete(node)
      this.open.add(node)
      if (dropped.includes(id) && this.nodes.delete(id)) this.open.delete(node)
    }
    for (const node of this.nodes.values()) node.children = node.children.filter(({ id }) => this.nodes.has(id))
  }

  read(event: RunEvent): void {
    const { spawner, status } = this
    const isOpen = status === "running" || status === "suspended"
    const mayFollow = isOpen || (!this.isSettled && afterEnd.includes(event.type))
    this.expect(mayFollow, "finality", `${event.type} follows the run's end.`)
    if (spawner) {
      const ends = (event.type === "task.completed" || event.type === "task.failed") && event.taskId === spawner.id
      const goesOn = event.type === "task.spawned" && event.parentId === spawner.id
      this.expect(ends || goesOn, "atomicity", `The spawns of ${spawner.id} are not followed by its end.`)
      this.spawner = undefined
    }
    if (["run.resumed", "request.refused", "task.started", "model.called"].includes(event.type)) this.requested = false
    switch (event.type) {
      case "run.started":
        this.isColony = event.facets.includes("colony")
        return void (this.rules = event.rules)
      // Its task is created next.
      case "colony:agent.spawned":
        return
      case "colony:run.ended":
        return void (this.disbanded = true)
      case "run.forked":
        return this.fork(event)
      case "run.tightened":
        return void (this.rules = event.rules)
      case "run.resumed":
        return void (isOpen && (this.status = "running"))
      case "schedule.set":
        return void (this.isSchedule = true)
      case "run.cancelling":
        return void (this.cancelling = true)
      case "request.accepted":
        return void (this.requested = true)
      case "run.suspended":
        return this.suspend()
      case "run.ended":
      case "run.settled":
        this.isSettled = event.type === "run.settled"
        return this.settle(event.status)
      case "task.created":
      case "task.spawned":
        return this.create(event)
      default:
        if ("taskId" in event && event.taskId !== undefined) this.move(event, event.taskId)
    }
  }
}
