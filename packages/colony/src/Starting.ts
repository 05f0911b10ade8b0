import { RunExists, type RunKey, type Swarm } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import * as Hash from "effect/Hash"
import * as Random from "effect/Random"
import type { Config } from "./Config.ts"
import { facet } from "./rules/Facet.ts"
import { quoted } from "./rules/Text.ts"
import { type Calls, validated } from "./Steering.ts"
import type { RunOptions } from "./Types.ts"

/** Fails if the stored colony was asked for something else. The engine compares only its context, as it was given no task. */
const compare = Effect.fnUntraced(function* (
  calls: Calls,
  key: RunKey,
  goal: string,
  founders: ReturnType<Config["foundersOf"]>
) {
  const differs = (difference: string) => new RunExists({ ...key, difference })
  const colony = yield* calls.fold(key, (run) => {
    const state = run.facet(facet)
    return state && { goal: state.goal, members: state.members }
  })
  if (colony?.goal === undefined) return yield* differs("it is no colony")
  const [storedGoal] = yield* calls.bodies(key, [colony.goal])
  if (storedGoal !== goal) return yield* differs("its goal differs")
  const tasks = (yield* calls.get(key)).tasks.map(({ task }) => task)
  const stored = tasks.filter(({ id }) => colony.members.get(id)?.isFounder)
  if (stored.length !== founders.length)
    return yield* differs(`it started with ${stored.length} agent(s), not ${founders.length}`)
  const other = stored.find(({ id, prompt }, index) => {
    const { name, prompt: given } = founders[index] ?? {}
    return (name !== undefined && name !== id.trim()) || given !== prompt
  })
  if (other) return yield* differs(`the name or the prompt of its agent ${quoted(other.id)} differs`)
})

/** Stores a colony by way of `how`. Under `ifExists: "resume"`, one that is there must have been asked the same. */
export const start = <Given extends RunOptions, Handle>(
  calls: Calls,
  config: Config,
  goal: string,
  given: Given,
  how: (options: Swarm.RunOptions<any, unknown>) => Effect.Effect<Handle, Swarm.StartError>
): Effect.Effect<Handle, Swarm.StartError> =>
  Effect.gen(function* () {
    // A repeat must ask for the same, names included.
    const { requestId } = { ...given }
    const dice = typeof requestId === "string" ? (Hash.string(requestId) >>> 0) / 2 ** 32 : yield* Random.next
    const offered = yield* config.pool.offered
    const options = yield* validated(() => config.runOf(goal, { ...given }, dice, offered))
    if (options.ifExists !== "resume") return yield* how(options)
    // Looking first would miss a colony that another process stores in between.
    return yield* Effect.catchTag(how({ ...options, ifExists: "fail" }), "RunExists", ({ runId, scope }) =>
      Effect.flatMap(compare(calls, { scope, runId }, goal, config.foundersOf(goal, given.root)), () =>
        how({ ...options, requests: [] })
      )
    )
  })
