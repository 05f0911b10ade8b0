import type { AnySchema, Swarm } from "@effect-swarm/core"
import { asData, Codec, encodeValue } from "@effect-swarm/core/internal"
import * as Duration from "effect/Duration"
import * as Either from "effect/Either"

import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"

import type { Definition } from "../contract/Replies.ts"
import type { Preset } from "../Options.ts"
import type { ServedDefinition } from "./Backend.ts"

type Bindings = Readonly<Record<string, { readonly input?: AnySchema | undefined }>>

/** Not every Schema has a JSON Schema. */
const jsonSchemaOf = (schema: AnySchema | undefined) =>
  schema && Either.getOrUndefined(Either.try(() => Codec.jsonSchemaOf(schema)))

export const versionOf = ({ version = "1" }: Swarm.Options): string => version

export const inputSchemaOf = (
  { agents, reducers }: Swarm.Options,
  task: Readonly<Record<string, unknown>>
): AnySchema | undefined => {
  const [bindings, name] = "agent" in task ? [agents, task["agent"]] : [reducers, task["reducer"]]
  return typeof name === "string" ? bindings?.[name]?.input : undefined
}

const encode = (schema: AnySchema | undefined, value: unknown): unknown =>
  schema && value !== undefined ? Codec.toWritten(schema, value, "The preset") : value

const isPlain = (value: unknown): value is Record<string, unknown> =>
  Predicate.isRecord(value) && value.constructor === Object

const inMillis = (option: unknown): unknown => {
  if (Duration.isDuration(option)) return Duration.toMillis(option)
  return isPlain(option) ? Record.map(option, inMillis) : option
}

const encodeTask = (options: Swarm.Options, task: unknown) =>
  Predicate.isRecord(task)
    ? Record.map(asData(task), (field, name) =>
        name === "input" ? encode(inputSchemaOf(options, task), field) : inMillis(field)
      )
    : task

/** One that could not be stored, or doesn't fit the definition's Schemas, is not offered. */
const presetOf = (options: Swarm.Options, { context, goal, tasks }: Preset) =>
  Either.getOrUndefined(
    Either.try(() => {
      const preset = {
        goal,
        tasks: tasks?.map((task) => encodeTask(options, task)),
        context: encode(options.context, context)
      }
      encodeValue(preset, "The preset")
      return preset
    })
  )

export const describe = ({ colony, definition: { options }, preset }: ServedDefinition): Definition => {
  const listed = (bindings: Bindings = {}) =>
    colony ? [] : Object.entries(bindings).map(([name, { input }]) => ({ name, input: jsonSchemaOf(input) }))
  return {
    name: options.name,
    version: versionOf(options),
    kind: colony ? "colony" : "graph",
    agents: listed(options.agents),
    reducers: listed(options.reducers),
    context: jsonSchemaOf(options.context),
    budget: options.budget ?? {},
    preset: preset && presetOf(options, preset)
  }
}
