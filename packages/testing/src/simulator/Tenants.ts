// Generates scopes, queues, priorities and limits, and adds them to a scenario.
import { childPriority } from "./checks/Queues.ts"
import { ampleTimeout } from "./checks/Tickets.ts"
import type { Dice } from "./Dice.ts"
import { type Behaviour, leaseTtl } from "./Sample.ts"
import { type Fault, isHarmful, type Limit, type Run, type Scenario, type Task } from "./Scenario.ts"
import type { Line, Script } from "./Script.ts"
import { scriptOf } from "./Waits.ts"

const bindings = ["step", "awaiting", "narrow", "guarded", "clerk", "patient", "capped", "hurried", "scout"]
const tools = ["look", "pay", "refund", "consult", "order", "track", "ship"]

const amountsOf = (dice: Dice): Limit => {
  const concurrency = dice.pick([1, 1, 2])
  const rate = dice.pick([
    { requests: 1, per: 60 },
    { requests: 2, per: 200 },
    { requests: 3, per: 900 }
  ])
  return dice.pick([{ concurrency }, { concurrency }, { concurrency }, rate, { concurrency, ...rate }])
}

/** Most limits share one of a few keys, so that calls nest under each other in any order, and under their own key. */
const limitsOf = (dice: Dice): Record<string, Limit> => {
  const keyed = (key: string): Limit => ({
    ...amountsOf(dice),
    key,
    by: dice.maybe(0.25, dice.pick(["scope", "input"])),
    retryAfter: dice.maybe(0.4, dice.pick([40, 500, 1300]))
  })
  const shared = [keyed("red"), keyed("blue")] as const
  const share = dice.pick([0.4, 0.7, 0.9])
  const tokens = () => ({ tokens: dice.pick([100, 900, 2500]), per: dice.pick([100, 400]) })
  const named = [...bindings, ...tools, "model", "nested"].flatMap((name) => {
    if (name === "model" && dice.chance(0.3)) return [[name, { ...tokens(), concurrency: dice.maybe(0.5, 2) }] as const]
    if (!dice.chance(name === "model" ? 0.7 : share)) return []
    if (dice.chance(0.08)) return [[name, { ...tokens(), key: `all within ${name}` }] as const]
    return [[name, name !== "nested" && dice.chance(0.15) ? amountsOf(dice) : dice.pick(shared)] as const]
  })
  return Object.fromEntries(named)
}

/** Children have a queue of their own, as runs that wait in each other's queues would wait for ever. */
const ordered = (dice: Dice, script: Script, concurrency: number): Script =>
  script.map((line): Line => {
    if ("branches" in line) return { ...line, branches: line.branches.map((each) => ordered(dice, each, concurrency)) }
    if (line.kind !== "child") return line
    const tasks = line.tasks.map((task) => withOrders(dice, task, concurrency))
    return {
      ...line,
      tasks,
      queue: dice.maybe(0.6, { key: "children", concurrency }),
      priority: dice.maybe(0.3, childPriority)
    }
  })

const withOrders = (dice: Dice, task: Task, concurrency: number): Task => {
  const input: Behaviour = Object(task.input)
  return input.script ? { ...task, input: { ...input, script: ordered(dice, input.script, concurrency) } } : task
}

const behaviourOf = (dice: Dice): Behaviour => {
  const takes = dice.between(5, 60)
  const child: Line = { kind: "child", tasks: [{ id: "x", reducer: "step", input: { takes } }], orElse: [] }
  return dice.pick([
    { takes: dice.pick([takes, leaseTtl * 2]) },
    { takes: dice.pick([leaseTtl * 1.5, leaseTtl * 4]) },
    { takes, nests: dice.pick(["generate", "runAgent", "pair", "hasty"]) },
    { takes, nests: dice.pick(["runAgent", "pair", "patient"]) },
    { script: [{ kind: "step", takes, callsModel: true, timeout: ampleTimeout }] },
    { takes, script: scriptOf(dice, 1, 2) },
    { script: [{ kind: "all", branches: [[{ kind: "step", takes: takes * 3 }], [{ kind: "agent" }]] }] },
    { script: [{ kind: "all", branches: [[child], [child]] }] }
  ])
}

const tasksOf = (dice: Dice, runId: string): Array<Task> =>
  Array.from({ length: dice.pick([1, 2, 2, 3]) }, (_, index) => {
    const id = `${runId}${index}`
    const work = dice.chance(0.35)
      ? { agent: dice.pick(["clerk", "clerk", "patient"]), prompt: id }
      : { reducer: dice.pick(["step", "step", "step", "awaiting"]), input: behaviourOf(dice) }
    return { id, ...work, replay: dice.maybe(0.6, "safe"), timeout: dice.maybe(0.3, dice.between(70, 250)) }
  })

const faultsOf = (dice: Dice, { faults }: Scenario, commits: number): Array<Fault> => {
  const more = (["permitOutage", "latePermits", "silence", "stall", "crash", "drain", "cancelTask", "cancel"] as const)
    .filter(() => dice.chance(0.3))
    .map((kind) => ({ kind, delay: dice.between(0, 20), duration: dice.between(leaseTtl, leaseTtl * 4) }))
  const all = [...faults.slice(0, 4), ...more].map((fault) => ({ ...fault, commit: dice.between(0, commits) }))
  return dice.chance(0.5) ? all.filter((fault) => !isHarmful(fault)) : all
}

/** Long tasks that compete for one permit, in processes that lose touch with the store of permits, and only with that. */
const withLostPermits = (dice: Dice, scenario: Scenario): Scenario => {
  const runs = ["p", "q", "r"].map((runId): Run => {
    const task = { id: `${runId}0`, reducer: "step", input: { takes: leaseTtl * 3 }, replay: dice.maybe(0.7, "safe") }
    return { scope: "simulation", runId, tasks: [task] }
  })
  const faults = (["permitOutage", "latePermits"] as const).map((kind) => ({
    kind,
    commit: dice.between(0, 4),
    delay: dice.between(20, 200),
    duration: dice.between(leaseTtl, leaseTtl * 3)
  }))
  return { ...scenario, runs, actions: [], faults, limits: { step: { concurrency: 1 } }, capacity: 1 }
}

/** Handlers that can't be parked take two keys in opposite orders, while others stand in line and are cancelled. */
const withCrossedKeys = (dice: Dice, scenario: Scenario): Scenario => {
  const [red, blue] = [
    { key: "red", concurrency: 1 },
    { key: "blue", concurrency: 1 }
  ]
  const crossed = [
    { id: "p0", reducer: "step", input: { nests: "generate" } },
    { id: "p1", reducer: "guarded", input: { nests: "runAgent" } },
    { id: "p2", reducer: "guarded", input: { takes: leaseTtl * 5 } }
  ]
  const waiting = ["q0", "q1", "q2"].map((id) => ({ id, reducer: "guarded", input: { takes: 20 } }))
  const runs = [
    { scope: "simulation", runId: "p", tasks: crossed },
    { scope: "north", runId: "q", tasks: waiting, concurrency: 1 }
  ]
  const faults = [{ kind: "cancel", commit: dice.between(5, 12), delay: dice.between(50, 300), duration: 0 } as const]
  return { ...scenario, runs, actions: [], faults, limits: { step: red, nested: red, guarded: blue, model: blue } }
}

/** The scenario with a few small runs of other scopes beside its first one, and limits over them all. */
export const withTenants = (dice: Dice, scenario: Scenario): Scenario => {
  const [queue, ofChildren] = [{ key: "line", concurrency: dice.pick([1, 1, 2]) }, dice.pick([1, 1, 2])]
  const [isQueued, others] = [dice.pick([0, 0, 0.4, 0.8]), ["p", "q", "r", "s"].slice(0, dice.between(2, 4))]
  const crowd = others.map((runId): Run => ({
    scope: dice.pick(["simulation", "north", "north", "south"]),
    runId,
    tasks: tasksOf(dice, runId),
    concurrency: dice.pick([1, 1, 2, 3]),
    policy: dice.maybe(0.1, { deadline: dice.between(50, 1500) })
  }))
  const runs = [...scenario.runs.slice(0, 1), ...crowd].map((run) => ({
    ...run,
    tasks: run.tasks.map((task) => withOrders(dice, task, ofChildren)),
    priority: dice.maybe(0.3, dice.between(-1, 2)),
    queue: dice.maybe(isQueued, queue)
  }))
  const copied = { runId: "p", when: "inLine", delay: dice.pick([0, 0, 30]) } as const
  const copies = dice.maybe(
    0.4,
    dice.pick([
      { ...copied, kind: "fork", forkId: "k", edits: dice.maybe(0.3, { nobody: { output: 1 } }) },
      { ...copied, kind: "import" }
    ])
  )
  // An import shares its children with its original, and a prune would take the run before it is copied.
  const hasChildren = /"child"|"patient"/.test(JSON.stringify(crowd[0]))
  const canCopy = !scenario.actions.some(({ kind }) => kind === "prune") && !(copies?.kind === "import" && hasChildren)
  const capacity = dice.pick([1, 1, 2, 3])
  const shared: Scenario = {
    ...scenario,
    runs,
    actions: [...scenario.actions, ...(copies && canCopy ? [copies] : [])],
    faults: faultsOf(dice, scenario, runs.flatMap(({ tasks }) => tasks).length * 7),
    limits: limitsOf(dice),
    workers: dice.chance(0.75),
    capacity,
    perScope: dice.maybe(capacity > 1 ? 0.6 : 0, 1)
  }
  if (dice.chance(0.1)) return withLostPermits(dice, shared)
  return dice.chance(0.2) ? withCrossedKeys(dice, shared) : shared
}
