import * as Effect from "effect/Effect"
import { checkToolNames } from "../definition/Checks.ts"
import type { Definition } from "../definition/Definition.ts"
import { digestOf, NewTasks } from "../definition/NewTasks.ts"
import { rulesOf, toolNamesOf } from "../definition/Rules.ts"
import type { Command } from "../domain/Command.ts"
import type { Request } from "../domain/Request.ts"
import { isFinished, keyOf, newUid, type RunKey, type RunRef } from "../domain/Run.ts"
import { InvalidGraph, InvalidInput, RunExists } from "../domain/RunErrors.ts"
import { type Content, continuesOf, type NewTask } from "../domain/Task.ts"
import * as Graph from "../machine/Graph.ts"
import * as Narrow from "../machine/Narrow.ts"
import * as Tasks from "../machine/Tasks.ts"
import { newLease } from "../scheduler/Job.ts"
import { Scheduler } from "../scheduler/Scheduler.ts"
import { finderIn } from "../services/Conversations.ts"
import { quote } from "../text/Format.ts"
import * as Codec from "../values/Codec.ts"
import { validated } from "../values/Validation.ts"
import * as Value from "../values/Value.ts"
import * as Arguments from "./Arguments.ts"
import * as Creation from "./Creation.ts"
import { send } from "./Delivery.ts"
import { differenceOf } from "./Differences.ts"
import { handleOf, handleOn, lookUp } from "./Handles.ts"
import { carryOn, compatibleHead } from "./Resume.ts"
import { foldAt } from "./Snapshots.ts"
import type { RunOptions } from "./SwarmTypes.ts"
import { drivingDefinition } from "./Takeover.ts"

type Given = RunOptions<unknown, unknown>

/** The conversations that tasks continue from other runs, copied now if they have ended, so no prune can take them. */
const conversationsFor = Effect.fnUntraced(function* (run: RunKey, tasks: ReadonlyArray<NewTask>) {
  const commands: Array<Command> = []
  const faults: Array<string> = []
  const find = finderIn(run.scope)
  for (const { id, plan } of tasks) {
    const from = continuesOf(plan)
    const messages = from && (from.runId ?? run.runId) !== run.runId && (yield* find(from))
    if (typeof messages === "string") commands.push({ _tag: "Inherit", taskId: id, messages })
    else if (messages) faults.push(`Task ${quote(id)}: ${messages.message}`)
  }
  return { commands, faults }
})

const contextOf = ({ options: { context: schema } }: Definition, { context }: Given) => {
  if (context === undefined && !schema) return {}
  const encoded = Codec.toEncoded(schema, context, "context")
  return { body: Value.encode(encoded, "context").text, digest: digestOf(schema, context, encoded) }
}

const firstCommands = Effect.fnUntraced(function* (definition: Definition, run: RunRef, given: Given, how: How) {
  const { model, name, options, version } = definition
  const { context, rules } = yield* validated(() => {
    checkToolNames(given.policy, toolNamesOf(options))
    const narrowed = Narrow.rules(rulesOf(options, run.scope, given), rulesOf(options, run.scope))
    return { rules: narrowed, context: contextOf(definition, given) }
  })
  const planned = new NewTasks(definition).add(given.tasks)
  const continued = yield* conversationsFor(run, planned.tasks)
  // A run that exists has its copies, whatever has become of the runs that it took them from.
  if (continued.faults.length > 0 && (yield* Effect.isSuccess(lookUp(keyOf(run)))))
    return yield* new RunExists(keyOf(run))
  const faults = [...planned.faults, ...Graph.faults(Tasks.initial(run.runId), rules, planned), ...continued.faults]
  if (faults.length > 0) return yield* new InvalidGraph({ faults })
  const start: Command = {
    _tag: "Start",
    run: {
      definition: name,
      version,
      rules,
      startAt: how.startAt,
      model: model?.isChosen ? model.id : undefined,
      digest: context.digest
    },
    facets: options.facets?.map((facet) => facet.name) ?? [],
    context: context.body,
    tasks: planned.tasks
  }
  const requests = (given.requests ?? []).map((request): Command => ({
    _tag: "Facet",
    id: crypto.randomUUID(),
    ...request
  }))
  return [start, ...continued.commands, ...requests]
})

/** Makes sure that a run which exists is the job that was asked for, and holds it to the given limits before any of it goes on. */
const rejoin = Effect.fnUntraced(function* (definition: Definition, key: RunKey, given: Given, drives: boolean) {
  const hasLimits = Boolean(given.policy ?? given.budget ?? given.admission ?? given.concurrency)
  const head = yield* drives || hasLimits ? compatibleHead(definition, key) : lookUp(key)
  const folded = yield* foldAt(head)
  const { faults, tasks } = new NewTasks(definition).add(given.tasks)
  if (faults.length > 0) return yield* new InvalidGraph({ faults })
  const difference =
    head.definition === definition.name
      ? yield* differenceOf(folded, tasks, yield* validated(() => contextOf(definition, given)))
      : `it is a run of the definition ${quote(head.definition)}`
  if (difference !== undefined) return yield* new RunExists({ ...keyOf(key), difference })
  if (!hasLimits || isFinished(head.status)) return
  const { state } = folded
  const { admission, budget, concurrency, policy } = yield* validated(() =>
    rulesOf(definition.options, key.scope, given)
  )
  const limits = { admission, budget, concurrency, policy }
  const { rules } = state.control
  if (Narrow.same(rules, Narrow.rules(rules, { ...rules, ...limits }))) return
  const request: Request = { _tag: "Answers", id: crypto.randomUUID(), answers: [{ _tag: "Tighten", ...limits }] }
  // Only a run that is ending refuses this, and then nothing more starts.
  const sent = send(head, request, { mode: "apply", state, wait: Infinity })
  yield* Effect.catchTag(sent, "RunFinished", "RequestRefused", () => Effect.void)
})

interface How {
  readonly drives: boolean
  readonly startAt?: number | undefined
  /** Cancels the run in its first commit, so that nothing starts. */
  readonly isCancelled?: boolean | undefined
}

const creationOf = (definition: Definition, given: Given) =>
  Creation.requestOf(given, () => {
    const { budget, concurrency, requests, tasks } = given
    const planned = new NewTasks(definition)
      .add(tasks)
      .tasks.map((task) =>
        task.digest
          ? { ...task, body: Value.encodeWhole(Value.decode<Content>(task.body ?? "{}").prompt, "prompt") }
          : task
      )
    const { body, digest } = contextOf(definition, given)
    return [definition.name, planned, digest ?? body, requests, budget, concurrency]
  })

const createRun = Effect.fnUntraced(function* (definition: Definition, given: Given, how: How) {
  const { drives, isCancelled } = how
  const run = { scope: given.scope, runId: given.runId ?? Creation.newRunId(given), uid: newUid() }
  const commands = yield* firstCommands(definition, run, given, how)
  const creation = yield* validated(() => creationOf(definition, given))
  if (creation) commands.push(creation)
  if (isCancelled) commands.push({ _tag: "Cancel", id: crypto.randomUUID() })
  const job = { run, ...(yield* newLease), mode: drives ? "drive" : "apply", commands } as const
  const driver = yield* (yield* Scheduler).start(job)
  yield* Effect.catchTag(driver.opened, "RequestRefused", ({ reason }) => new InvalidInput({ message: reason }))
  return yield* drives ? handleOn(driver) : Effect.zipRight(driver.done, handleOf(run))
})

const start = (definition: Definition, given: Given, how: How) =>
  Effect.catchTag(
    createRun(definition, given, how),
    "RunExists",
    Effect.fnUntraced(function* (exists) {
      if (given.ifExists === "resume") yield* rejoin(definition, exists, given, how.drives)
      else if (!(yield* Creation.isRepeat(exists, creationOf(definition, given)))) return yield* exists
      else if (how.drives) yield* compatibleHead(definition, exists)
      const head = yield* lookUp(exists)
      return yield* how.drives ? Effect.catchTag(carryOn(head, "standBy"), "LeaseHeld", Effect.die) : handleOf(head)
    })
  )

export const run = (given: Given, isCancelled?: boolean) =>
  Effect.flatMap(Effect.zipRight(Arguments.run(given), drivingDefinition), (definition) =>
    start(definition, given, { drives: true, isCancelled })
  )

export const enqueue = (definition: Definition, given: Given) =>
  Effect.flatMap(Arguments.enqueue(given), ({ at }) => start(definition, given, { drives: false, startAt: at }))
