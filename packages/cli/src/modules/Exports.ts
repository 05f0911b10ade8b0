import { Colony } from "@effect-swarm/colony"
import * as Effect from "effect/Effect"
import { messageOf } from "../terminal/CommandError.ts"
import { definitionOf, misfit, type Module } from "./Modules.ts"

/** An export's value. One that is a function is called, and its promise or Effect is waited for. */
const evaluate = ({ exports, path }: Module, name: string, argument: unknown) => {
  const given = exports[name]
  const isRunnable = (value: unknown): value is Effect.Effect<unknown, unknown> => Effect.isEffect(value)
  const failed = (error: unknown) => misfit(path, `failed to give its ${name}: ${messageOf(error)}`)
  return Effect.tryPromise({
    try: async (): Promise<unknown> => (typeof given === "function" ? given(argument) : given),
    catch: failed
  }).pipe(Effect.flatMap((value) => (isRunnable(value) ? Effect.mapError(value, failed) : Effect.succeed(value))))
}

/** A colony's goal is the arguments, unless the module makes one of them or none is given. */
const goalOf = (module: Module, args: ReadonlyArray<string>) =>
  Effect.gen(function* () {
    const isGiven = args.length > 0 && typeof module.exports.goal !== "function"
    const goal = isGiven ? args.join(" ") : yield* evaluate(module, "goal", args)
    if (typeof goal === "string") return goal
    return yield* misfit(module.path, 'is a colony with no goal. Give one after it, or add: export const goal = "…"')
  })

const tasksOf = (module: Module, args: ReadonlyArray<string>) =>
  Effect.gen(function* () {
    const { exports, path } = module
    if (args.length > 0 && typeof exports.tasks !== "function" && typeof exports.context !== "function") {
      return yield* misfit(path, `takes no arguments, and was given "${args[0]}".`)
    }
    const tasks = yield* evaluate(module, "tasks", args)
    if (Array.isArray(tasks)) return tasks
    return yield* misfit(path, 'exports no array of first tasks. Add: export const tasks = [{ id: "…", … }]')
  })

/** A new run's first tasks or its goal, and its context. The engine checks them. */
export const startOf = (module: Module, args: ReadonlyArray<string>) =>
  Effect.gen(function* () {
    const first = Colony.isColony(yield* definitionOf(module))
      ? { goal: yield* goalOf(module, args), tasks: [] }
      : { goal: "", tasks: yield* tasksOf(module, args) }
    return { ...first, context: yield* evaluate(module, "context", args) }
  })

export const reportOf = (module: Module) =>
  module.exports.report === undefined
    ? undefined
    : (snapshot: unknown) => Effect.map(evaluate(module, "report", snapshot), String)
