// A colony as the child of another run.
import type { ChildDefinition, Snapshot as SwarmSnapshot } from "@effect-swarm/core"
import { ChildId } from "@effect-swarm/core/internal"
import * as Effect from "effect/Effect"
import * as Random from "effect/Random"
import type { Config } from "./Config.ts"
import { outcomeOf, validated, wordsIn } from "./Steering.ts"
import type { RunOptions, Snapshot } from "./Types.ts"

/** What `runChild` is given for a colony. */
export interface ChildJob extends Pick<RunOptions, "root"> {
  readonly goal: string
}

/** The snapshot of the swarm underneath, whose tasks are the agents, with what the root completed with. */
export type ChildResult<Out> = SwarmSnapshot & Pick<Snapshot<Out>, "output" | "error">

export type AsChild<Out> = ChildDefinition<ChildJob, ChildResult<Out>>

export const asChild = (config: Config, { [ChildId]: swarm }: ChildDefinition): AsChild<any> => ({
  [ChildId]: {
    options: swarm.options,
    prepare: Effect.fnUntraced(function* (given, parent) {
      const [{ goal, ...rest }, dice, offered] = [{ ...given }, yield* Random.next, yield* config.pool.offered]
      const options = yield* validated(() => config.runOf(goal, rest, dice, offered))
      return swarm.prepare ? yield* swarm.prepare(options, parent) : options
    }),
    read: (snapshot) => {
      const root = snapshot.tasks.find(({ task }) => "agent" in task && task.agent === "root")
      const { output, summary, text } = wordsIn(root?.result?.output ?? {})
      return { ...snapshot, ...outcomeOf(config.output, root && { ...root, summary: summary ?? text }, output) }
    }
  }
})
