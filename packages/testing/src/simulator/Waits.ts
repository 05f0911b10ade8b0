// Generates steps, waits, children and schedules, and adds them to a scenario.
import { forkOf } from "./Actions.ts"
import type { Dice } from "./Dice.ts"
import type { Fault, Order, Run, Scenario, Task } from "./Scenario.ts"
import type { Line, Script } from "./Script.ts"

export const topics = ["news", "news", "mail"] as const

/** A handler that only waits is parked after a second, and sooner if its place is needed. */
const timeOf = (dice: Dice) => dice.pick([0, dice.between(1, 60), dice.between(1, 60), dice.between(1010, 1400)])

interface Room {
  /** How many generations of children may follow. */
  readonly children: number
  /** How deep branches may still nest. */
  readonly branches: number
  /** A nested agent has no place in the order of outcomes, so it can't be in a race. */
  readonly isRacing?: boolean
}

const stepOf = (dice: Dice): Line => {
  const fails = dice.maybe(0.3, dice.pick([1, 1, 2, 9]))
  return {
    kind: "step",
    takes: dice.pick([0, dice.between(1, 12), dice.between(1, 50)]),
    idempotent: dice.maybe(0.4, true),
    fails,
    retry: dice.maybe(fails ? 0.5 : 0.1, { attempts: dice.between(2, 3), delay: timeOf(dice) }),
    timeout: dice.maybe(0.08, dice.between(5, 30)),
    callsModel: dice.maybe(0.08, true)
  }
}

/** It has a limit on each measure that its parent may have one on. */
const budgetFor = (modelCalls: number) => ({ modelCalls, tokens: modelCalls * 350, usd: modelCalls / 1000 })

const childBudgetOf = (dice: Dice) => budgetFor(dice.between(1, 3))

const innerScriptOf = (dice: Dice, children: number): Script | undefined =>
  children > 0 && dice.chance(0.25)
    ? [{ ...childOf(dice, children), budget: budgetFor(1) }]
    : dice.maybe(0.7, scriptOf(dice, children, 2))

const innerTasksOf = (dice: Dice, children: number): Array<Task> =>
  ["x", "y"].slice(0, dice.pick([1, 1, 2])).map((id) => ({
    id,
    replay: dice.maybe(0.6, "safe"),
    ...(dice.chance(0.4)
      ? { agent: dice.pick(["clerk", "thrifty"]), prompt: `Job ${dice.between(1, 999)}.` }
      : {
          reducer: "step",
          input: { takes: dice.between(1, 30), script: innerScriptOf(dice, children) }
        })
  }))

const childOf = (dice: Dice, children: number) =>
  ({ kind: "child", tasks: innerTasksOf(dice, children - 1), budget: dice.maybe(0.7, childBudgetOf(dice)) }) as const

const lineOf = (dice: Dice, room: Room): Line => {
  const kind = dice.pick([
    "step",
    "step",
    "step",
    "sleep",
    "receive",
    "receive",
    "child",
    "agent",
    "race",
    "race",
    "all"
  ])
  if (kind === "sleep") return { kind, millis: timeOf(dice) }
  if (kind === "receive") return { kind, topic: dice.pick(topics), timeout: dice.maybe(0.5, timeOf(dice)) }
  if (kind === "child" && room.children > 0) return childOf(dice, room.children)
  if (kind === "agent" && !room.isRacing && dice.chance(0.6)) return { kind }
  if ((kind !== "race" && kind !== "all") || room.branches === 0) return stepOf(dice)
  const inner = { ...room, branches: room.branches - 1, isRacing: room.isRacing || kind === "race" }
  return {
    kind,
    branches: Array.from({ length: dice.pick([2, 2, 3]) }, () => linesOf(dice, inner, dice.pick([1, 1, 2]))),
    timeout: dice.maybe(kind === "race" ? 0.3 : 0, timeOf(dice))
  }
}

/** A nested agent's failure is not on record, so a handler must not branch on it. */
const hasAgent = (line: Line): boolean =>
  "branches" in line ? line.branches.flat().some(hasAgent) : line.kind === "agent"

const linesOf = (dice: Dice, room: Room, length: number): Script =>
  Array.from({ length }, () => {
    const line = lineOf(dice, room)
    return { ...line, orElse: dice.maybe(hasAgent(line) ? 0 : 0.55, dice.pick([[], [stepOf(dice)]])) }
  })

export const scriptOf = (dice: Dice, children: number, most: number): Script => [
  ...(dice.chance(0.1) ? [{ kind: "receive", topic: dice.pick(topics), isRemoved: true } as const] : []),
  ...linesOf(dice, { children, branches: dice.pick([1, 1, 1, 2]) }, dice.between(1, most))
]

const withScript = (dice: Dice, task: Task): Task => {
  const options = { delay: dice.maybe(0.15, timeOf(dice)), replay: dice.maybe(0.1, "manual") ?? task.replay }
  if (!dice.chance(0.7)) return { ...task, ...options }
  if (!("input" in task)) return { ...task, ...options, agent: "patient" }
  const input = { ...Object(task.input), script: scriptOf(dice, dice.pick([1, 1, 2, 3]), 3) }
  return { ...task, ...options, input, ...(dice.chance(0.25) && { reducer: "awaiting" }) }
}

const faultOf = (dice: Dice, kind: Fault["kind"], commits: number): Fault => ({
  kind,
  commit: dice.between(0, commits),
  delay: dice.between(0, 20),
  duration: 500
})

/** A run whose children compete for its budget. */
const broodOf = (dice: Dice, run: Run): Run => {
  const child = (): Script => [{ ...childOf(dice, 2), budget: childBudgetOf(dice), orElse: dice.maybe(0.5, []) }]
  const tasks = ["a0", "a1"].map((id) => {
    const branches = Array.from({ length: dice.between(1, 2) }, child)
    const script: Script = [{ kind: "all", branches }, ...scriptOf(dice, 0, 1)]
    return { id, reducer: dice.pick(["step", "step", "awaiting"]), input: { script } }
  })
  return { ...run, tasks, budget: { modelCalls: dice.between(2, 5) }, concurrency: 3 }
}

/** A run of races between longer branches, which is cut off often, and so has many passes. */
const withRaces = (dice: Dice, scenario: Scenario): Scenario => {
  const room = { children: 1, branches: 1, isRacing: true }
  const race = (): Line => ({
    kind: "race",
    branches: Array.from({ length: dice.between(2, 3) }, () => linesOf(dice, room, dice.between(1, 3))),
    timeout: dice.maybe(0.4, timeOf(dice)),
    orElse: dice.maybe(0.7, [])
  })
  const task = {
    id: "a0",
    reducer: dice.pick(["step", "awaiting"]),
    input: { script: [race(), race(), stepOf(dice)] },
    retry: { attempts: 3, delay: 10 }
  }
  const faults = Array.from({ length: 4 }, () =>
    faultOf(dice, dice.pick(["crash", "crashAfterCommit", "drain", "send"]), 25)
  )
  return { ...scenario, runs: [{ scope: "simulation", runId: "a", tasks: [task] }], actions: [], faults }
}

/** The scenario with steps and waits in most of its first runs' tasks, and faults spread over the longer runs. */
export const withWaits = (dice: Dice, scenario: Scenario): Scenario => {
  if (dice.chance(0.12)) return withRaces(dice, scenario)
  const [first] = scenario.runs
  const brood = first && dice.maybe(0.15, broodOf(dice, first))
  const scripted = (run: Run): Run => ({ ...run, tasks: run.tasks.map((task) => withScript(dice, task)) })
  const runs = brood ? [brood] : scenario.runs.map(scripted)
  const commits = brood ? 50 : runs.flatMap(({ tasks }) => tasks).length * 10
  const forks = runs.slice(0, Number(dice.chance(0.25))).map((run) => forkOf(dice, run, run.runId, "h"))
  const actions = [...(brood ? [] : scenario.actions), ...forks]
  const requests = (["send", "send", "send", "cancelTask", "crash", "stall", "cancel"] as const)
    .filter((kind) => dice.chance(kind === "cancel" ? 0.1 : 0.4))
    .map((kind) => faultOf(dice, kind, commits))
  const later = scenario.faults.map((fault) => ({ ...fault, commit: fault.commit * 3 + dice.between(0, 2) }))
  return { ...scenario, runs, actions, faults: [...later, ...requests] }
}

/** Past a minute, a tick counts as missed under `catchUp: "none"`. */
const longOutage = 65_000

/** The scenario with a schedule, which an operator changes a few times. */
export const withSchedule = (dice: Dice, scenario: Scenario): Scenario => {
  const isRare = dice.chance(0.25)
  const set = (delay: number): Order => ({
    kind: "set",
    delay,
    cron: isRare
      ? dice.pick(["*/2 * * * *", "*/3 * * * *"])
      : dice.pick(["* * * * * *", "* * * * * *", "*/2 * * * * *"]),
    overlap: dice.pick(["skip", "skip", "allow"]),
    catchUp: isRare ? dice.pick(["none", "none", "latest", "all"]) : dice.pick(["latest", "all", "none"]),
    tasks: dice.chance(0.5)
      ? innerTasksOf(dice, 1)
      : [{ id: "x", reducer: "step", input: { takes: dice.pick([5, 1300]) } }]
  })
  const orders = Array.from({ length: dice.between(2, 5) }, (): Array<Order> => {
    const kind = dice.pick(["set", "pause", "trigger", "outage", "outage", "remove"])
    const delay = dice.between(0, 900)
    if (kind === "set") return [set(delay)]
    if (kind === "outage")
      return [{ kind, delay, duration: isRare ? longOutage * dice.pick([1, 3, 5]) : dice.between(1000, 3500) }]
    if (kind === "pause")
      return [
        { kind, delay },
        { kind: "unpause", delay: dice.between(0, 1500) }
      ]
    return kind === "remove" ? [{ kind, delay }, set(dice.between(0, 200))] : [{ kind, delay }]
  })
  const faults = scenario.faults.map((fault) => ({ ...fault, commit: dice.between(0, 50) }))
  const runs = scenario.runs.slice(0, 1).map((run) => ({ ...run, tasks: [] }))
  const schedule: Scenario["schedule"] = [set(0), ...orders.flat(), { kind: "remove", delay: dice.between(200, 1200) }]
  return { ...scenario, runs, actions: [], faults, workers: true, schedule }
}
