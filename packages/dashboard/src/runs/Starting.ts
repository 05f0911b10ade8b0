import { InvalidGraph, InvalidInput, type RunKey, type Swarm } from "@effect-swarm/core"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as JSONSchema from "effect/JSONSchema"
import * as ParseResult from "effect/ParseResult"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { explain, type Failure, failure } from "../contract/Failures.ts"
import type { Definition } from "../contract/Replies.ts"
import type { Start } from "../contract/Requests.ts"
import type { Backend, Host } from "./Backend.ts"

type AnySchema = Schema.Schema<unknown, any>

type Bindings = Readonly<Record<string, { readonly input?: AnySchema | undefined }>>

/** Not every Schema has a JSON Schema. */
const jsonSchemaOf = (schema: AnySchema | undefined) =>
  schema && Either.getOrUndefined(Either.try(() => ({ ...JSONSchema.make(schema) })))

export const describe = ({ colony, definition: { options } }: Host): Definition => {
  const listed = (bindings: Bindings = {}) =>
    colony ? [] : Object.entries(bindings).map(([name, { input }]) => ({ name, input: jsonSchemaOf(input) }))
  return {
    name: options.name,
    version: options.version ?? "1",
    kind: colony ? "colony" : "graph",
    agents: listed(options.agents),
    reducers: listed(options.reducers),
    context: jsonSchemaOf(options.context)
  }
}

const decode = (schema: AnySchema | undefined, json: unknown, subject: string) =>
  Either.mapLeft(
    Schema.decodeUnknownEither(schema ?? Schema.Unknown)(json),
    (error) => `${subject} does not fit its Schema: ${explain(ParseResult.ArrayFormatter.formatErrorSync(error))}`
  )

/** The engine takes an input in its decoded form, and checks all else about the task. */
const decodeTask = ({ agents, reducers }: Swarm.Options, task: unknown): Either.Either<any, string> => {
  if (!Predicate.isRecord(task)) return Either.right(task)
  const [bindings, name] = "agent" in task ? [agents, task["agent"]] : [reducers, task["reducer"]]
  const schema = typeof name === "string" ? bindings?.[name]?.input : undefined
  if (!schema) return Either.right(task)
  const subject = `Task ${JSON.stringify(task["id"])?.slice(0, 200)}: input`
  return Either.map(decode(schema, task["input"], subject), (input) => ({ ...task, input }))
}

/** Starts a run of the first definition with that name, and drives it here. */
export const start = Effect.fnUntraced(function* (
  { hosts }: Backend,
  { definition, goal, tasks, ...run }: Start
): Effect.fn.Return<RunKey, Failure> {
  const host = hosts.find((each) => each.definition.options.name === definition)
  if (!host) {
    const names = hosts.map((each) => JSON.stringify(each.definition.options.name)).join(", ") || "none"
    const message = `This dashboard cannot start ${JSON.stringify(definition)}. The definitions that it was given: ${names}.`
    return yield* Effect.fail(failure("DefinitionMissing", message))
  }
  const {
    colony,
    definition: { options },
    swarm
  } = host
  if (colony) {
    if (goal !== undefined && !tasks) return yield* colony.run(goal, run)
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
  return yield* swarm.run({ ...run, context, tasks: decoded })
})
