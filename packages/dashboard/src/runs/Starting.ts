import { type AnySchema, InvalidGraph, InvalidInput, type RunKey, type Runs, type Swarm } from "@effect-swarm/core"
import { Codec } from "@effect-swarm/core/internal"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Predicate from "effect/Predicate"

import { type Failure, failure } from "../contract/Failures.ts"
import type { Start } from "../contract/Requests.ts"
import type { Backend, ServedDefinition } from "./Backend.ts"
import { inputSchemaOf, versionOf } from "./Definitions.ts"

const decode = (schema: AnySchema | undefined, json: unknown, subject: string) =>
  Either.mapLeft(
    Codec.attempt(() => Codec.fromWritten(schema, json, subject, true)),
    ({ message }) => message
  )

/** The engine takes an input in its decoded form, and checks all else about the task. */
const decodeTask = (options: Swarm.Options, task: unknown): Either.Either<any, string> => {
  if (!Predicate.isRecord(task)) return Either.right(task)
  const schema = inputSchemaOf(options, task)
  if (!schema) return Either.right(task)
  const subject = `Task ${JSON.stringify(task["id"])?.slice(0, 200)}: input`
  return Either.map(decode(schema, task["input"], subject), (input) => ({ ...task, input }))
}

const servedFor = (served: ReadonlyArray<ServedDefinition>, name: string, version: string | undefined) => {
  const named = served.filter(({ definition }) => definition.options.name === name)
  const list = (texts: ReadonlyArray<string>) => [...new Set(texts)].map((text) => JSON.stringify(text)).join(", ")
  if (named.length === 0) {
    const names = list(served.map(({ definition }) => definition.options.name)) || "none"
    const message = `This dashboard cannot start ${JSON.stringify(name)}. The definitions that it was given: ${names}.`
    return Either.left(failure("DefinitionMissing", message))
  }
  const versions = named.map(({ definition }) => versionOf(definition.options))
  const chosen =
    version === undefined && new Set(versions).size === 1 ? named[0] : named[versions.indexOf(version ?? "")]
  return Either.fromNullable(chosen, () =>
    failure(
      version === undefined ? "InvalidInput" : "DefinitionMissing",
      `Set \`version\` to one of those that this dashboard has of ${JSON.stringify(name)}: ${list(versions)}.`
    )
  )
}

const measures = [
  ["usd", "dollars"],
  ["tokens", "tokens"],
  ["modelCalls", "model calls"]
] as const

/** The engine would hold the run to the lower of the two, and its starter would not know. */
const excessOf = (defined: Swarm.Options, { budget, concurrency }: Pick<Start, "budget" | "concurrency">) => {
  const limits = [
    ...measures.map(([measure, unit]) => [budget?.[measure], defined.budget?.[measure], unit] as const),
    [concurrency, defined.concurrency, "tasks at once"] as const
  ]
  const [asked, most, unit] = limits.find(([given = 0, limit = Infinity]) => given > limit) ?? []
  return unit && `The limit in ${unit} is ${most} for this definition, so a run cannot start with ${asked}.`
}

/** Starts a run and drives it here, or enqueues it. */
export const start = Effect.fnUntraced(function* (
  { served }: Backend,
  { definition, enqueue, goal, priority, queue, tasks, version, ...run }: Start & Runs.Sender
): Effect.fn.Return<RunKey, Failure> {
  const {
    colony,
    definition: { options },
    swarm
  } = yield* servedFor(served, definition, version)
  const excess = excessOf(options, run)
  if (excess) return yield* new InvalidInput({ message: excess })
  if (!enqueue && (priority !== undefined || queue !== undefined))
    return yield* new InvalidInput({
      message: "A priority or a queue is for a run that a worker takes. Set `enqueue` too."
    })
  const turn = { priority, queue }
  if (colony) {
    if (goal !== undefined && !tasks)
      return yield* enqueue ? colony.enqueue(goal, { ...run, ...turn }) : colony.run(goal, run)
    return yield* new InvalidInput({ message: "A colony is started with a goal, and no tasks." })
  }
  if (goal !== undefined || !tasks)
    return yield* new InvalidInput({ message: "A graph is started with tasks, and no goal." })
  const [faults, decoded] = Arr.partitionMap(tasks, (task) => decodeTask(options, task))
  if (faults.length > 0) return yield* new InvalidGraph({ faults })
  const context = yield* Either.mapLeft(
    decode(options.context, run.context, "The context"),
    (message) => new InvalidInput({ message })
  )
  const job = { ...run, context, tasks: decoded }
  return yield* enqueue ? swarm.enqueue({ ...job, ...turn }) : swarm.run(job)
})
