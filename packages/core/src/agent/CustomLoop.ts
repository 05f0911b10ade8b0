import * as Effect from "effect/Effect"
import type { Steps } from "../definition/BindingOptions.ts"
import { linkOf } from "./FacetTool.ts"
import * as Loop from "./Loop.ts"
import { equip, type LoopState } from "./LoopState.ts"

export const stepsOf = (start: Omit<LoopState, "tools">): Steps => {
  const loop = equip(start)
  return {
    ...linkOf(loop.thread.execution),
    settle: Effect.suspend(() => Loop.settle(loop)),
    reply: (step) => Loop.reply({ ...loop, agent: { ...loop.agent, ...step } })
  }
}
