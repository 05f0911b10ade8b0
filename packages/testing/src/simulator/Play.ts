import { MemoryStore, type RunEvent, Runs } from "@effect-swarm/core"
import type * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Stream from "effect/Stream"
import * as Invariants from "../Invariants.ts"
import type { Violation } from "./checks/Evidence.ts"
import { checkShared } from "./checks/Shared.ts"
import { Fleet, type World } from "./Fleet.ts"
import { Kernel, type Process } from "./Kernel.ts"
import { Notes } from "./Notes.ts"
import { Operator } from "./Operator.ts"
import type { Run, Scenario, Subject } from "./Scenario.ts"

export interface Played {
  /** One for each run. */
  readonly journals: ReadonlyArray<ReadonlyArray<RunEvent>>
  readonly violations: ReadonlyArray<Violation>
  readonly reached: ReadonlyMap<string, number>
  readonly commits: number
  /** What kept the simulation from being played: a layer that failed, or a run that was refused. */
  readonly failure: Cause.Cause<unknown> | undefined
}

const withRuns = <A, E>({ stores, subject }: World, use: (runs: Runs.Runs) => Effect.Effect<A, E>) =>
  Effect.flatMap(Runs.Runs, use).pipe(
    Effect.provide(Runs.layer({ facets: subject.options.facets })),
    Effect.provide(stores)
  )

const isIdle = ({ dead, fibers, listeners, timers }: Process) => dead || fibers.length + listeners + timers === 0

/** Checks that nothing is left of the finished runs while the layers are open, and that the layers then close. */
const windDown = async ({ kernel, notes, subject }: World, fleet: Fleet) => {
  fleet.calm = true
  for (const step of ["stopWorker", "close"] as const) {
    for (const instance of fleet.instances) fleet.call(instance.process, instance[step])
    await kernel.run(() => false, subject.leaseTtl * 10)
    // The user's own layer may keep fibers until it closes.
    if (step === "stopWorker" && subject.hasFibers) continue
    const left = kernel.processes.find((process) => !isIdle(process))
    if (!left) continue
    const when = step === "close" ? "its layer closed" : "the runs finished"
    const message = `A process kept ${left.fibers.length} fiber(s), ${left.timers} timer(s) and ${left.listeners} listener(s) after ${when}.`
    return void notes.violations.push({ rule: "cleanup", message })
  }
}

const journalOf = (runs: Runs.Runs, { runId, scope }: Run) =>
  Stream.runCollect(runs.events({ scope, runId }, { bodies: true, follow: false })).pipe(
    Effect.map((events) => [...events]),
    Effect.catchTag("RunNotFound", () => Effect.succeed([]))
  )

/** Plays one scenario on the real engine, and checks all that happened. */
export const play = async (subject: Subject, scenario: Scenario): Promise<Played> => {
  const kernel = new Kernel(scenario.seed)
  const notes = new Notes()
  const stores = Effect.runSync(Effect.scoped(Layer.build(MemoryStore.layer)))
  const world: World = { kernel, notes, stores, scenario, subject }
  const fleet: Fleet = new Fleet(world, (kind, runId, culprit) => operators.get(runId)?.meddle(kind, culprit))
  const operators = new Map(scenario.runs.map((run) => [run.runId, new Operator(world, fleet, run)]))

  const operate = withRuns(world, (runs) =>
    Effect.gen(function* () {
      for (const operator of operators.values()) {
        yield* operator.start
        if (operator.refusal) yield* Effect.fail(operator.refusal)
      }
      yield* Effect.forEach(operators.values(), (operator) => operator.tend(runs), { concurrency: "unbounded" })
    })
  )
  const operating = kernel.spawn().fork(operate)
  const isCalm = await kernel.run(() => Boolean(operating.unsafePoll() ?? fleet.failure), subject.timeLimit)
  const exit = operating.unsafePoll()
  const failure = fleet.failure ?? (exit?._tag === "Failure" ? exit.cause : undefined)
  if (exit) await windDown(world, fleet)
  else {
    const message = isCalm ? `A run was unfinished after ${subject.timeLimit} ms.` : "Fibers spin, and no time passes."
    notes.violations.push({ rule: "liveness", message })
  }

  const journals = await Effect.runPromise(
    withRuns(world, (runs) => Effect.forEach(scenario.runs, (run) => journalOf(runs, run)))
  )
  const records = scenario.runs.map(({ runId }) => notes.of(runId))
  const reached = new Map(notes.reached)
  const commits = records.flatMap((run) => run.commits).length
  const violations = [
    ...journals.flatMap((journal, index) =>
      Invariants.check(journal, { ...records[index], patterns: subject.patterns })
    ),
    ...checkShared(notes, journals),
    ...notes.violations
  ]
  fleet.calm = true
  await kernel.reap(subject.leaseTtl * 10)
  fleet.close()
  await kernel.run(() => false, subject.leaseTtl * 10)
  return { journals, violations, reached, failure, commits }
}
