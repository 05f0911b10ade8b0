import type { Colony } from "@effect-swarm/colony"
import { type Swarm, SwarmStore } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import * as Advice from "../Advice.ts"
import * as Colonies from "../Colonies.ts"
import { defaultScope, type Settings } from "../Flags.ts"
import * as ModelChoice from "../ModelChoice.ts"
import * as Modules from "../Modules.ts"
import * as Stores from "../Stores.ts"
import * as Values from "../Values.ts"
import { givenKey, newKey, refuse, type RunInput } from "./Common.ts"
import { keepModel, withHost } from "./Hosted.ts"

interface NewRun extends Settings {
  readonly runId: string | undefined
  readonly budget: string | undefined
}

const start = (input: NewRun, module: Modules.Module, args: ReadonlyArray<string>) =>
  Effect.gen(function* () {
    const key = newKey(input)
    const { goal, tasks, ...rest } = yield* Modules.startOf(module, args)
    const options = { ...key, ...rest, budget: yield* Values.budget("budget", input.budget) }
    const resume = Advice.resume({ ...input, module: module.path }, key)
    const taken = () =>
      refuse(`A run named "${key.runId}" already exists. Choose another --run-id, or carry on with it:`, resume)
    yield* withHost(input, module, Stores.layer, ({ colony, drive, swarm }) => {
      const started: Effect.Effect<Swarm.Handle<unknown> | Colony.Handle, Swarm.StartError> = colony
        ? colony.run(goal, options)
        : swarm.run({ ...options, tasks })
      return drive(key, Effect.catchTag(started, "RunExists", taken))
    })
  })

export const run = (input: NewRun & { readonly module: string; readonly args: Array<string> }) =>
  Effect.flatMap(Modules.load(input.module), (module) => start(input, module, input.args))

export const colony = (input: NewRun & Colonies.SettingFlags & { readonly goal: string }) =>
  Effect.flatMap(Colonies.settingsOf(input), (settings) => start(input, Modules.builtIn(settings), [input.goal]))

const onlyUnfinished = (swarm: Swarm.Swarm, scope = defaultScope) =>
  Effect.gen(function* () {
    const pages = yield* Effect.forEach(["running", "suspended"] as const, (status) =>
      swarm.list({ scope, status, limit: 5 })
    )
    const ids = pages.flatMap(({ items }) => items.map(({ runId }) => runId))
    const [runId, another] = ids
    if (runId !== undefined && another === undefined) return { scope, runId }
    return yield* refuse(
      runId === undefined
        ? `The definition has no unfinished run in the scope "${scope}". Check --store and --scope, or use "run".`
        : `Give the id of the run to resume. Several are unfinished, such as: ${ids.join(", ")}`
    )
  })

interface ResumeInput extends RunInput {
  readonly module: string
  readonly by: string | undefined
  readonly raiseBudget: string | undefined
}

export const resume = (input: ResumeInput) =>
  Effect.gen(function* () {
    const answers = { by: input.by, raiseBudget: yield* Values.budget("raise-budget", input.raiseBudget) }
    const given = yield* givenKey(input)
    yield* withHost(input, yield* Modules.load(input.module), Stores.existing, (host) =>
      Effect.gen(function* () {
        const key = given ?? (yield* onlyUnfinished(host.swarm, input.scope))
        const head = yield* (yield* SwarmStore.SwarmStore).head(key)
        if (!SwarmStore.isFinished(head.status)) yield* keepModel(input, head)
        yield* host.drive(key, host.resume(key, answers), input.model ?? ModelChoice.of(head))
      })
    )
  })
