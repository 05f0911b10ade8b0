import { createContext, use } from "react"
import type { Head } from "../../../src/Api.ts"
import { useBody } from "../data/Bodies.ts"
import { hrefOf, type Place } from "../data/Route.ts"
import type { Moment } from "../model/Journal.ts"
import { hasEnded } from "../model/Tasks.ts"
import { useNow } from "../ui/Hooks.ts"

/** What every view of a run draws from. */
export interface Scene extends Moment {
  readonly head: Head
  readonly place: Place
  /** Whether the history slider is off the latest event. */
  readonly isPast: boolean
  /** Whether requests make sense: the user may write, and looks at the present of an unfinished run. */
  readonly canSteer: boolean
}

export const SceneContext = createContext<Scene | undefined>(undefined)

export const useScene = (): Scene => {
  const scene = use(SceneContext)
  if (!scene) throw new Error("A view of a run was drawn outside the run's page.")
  return scene
}

/** Gives the address of this place with some changes. */
export const useLink = () => {
  const { place } = useScene()
  return (changes: Partial<Place>) => hrefOf({ ...place, ...changes })
}

export const useBodyOf = <A = unknown>(sequence: number | undefined) => useBody<A>(useScene().head, sequence)

/** The time at this point of the run. */
export const useClock = () => {
  const { isPast, run } = useScene()
  const isTicking = !isPast && !hasEnded(run.status)
  const now = useNow(isTicking ? 1000 : undefined)
  return isTicking ? Math.max(now, run.updatedAt) : run.updatedAt
}

/** What belongs to one view, and is dropped on the way to another. */
export const leaveView = {
  group: undefined,
  channel: undefined,
  q: undefined,
  status: undefined,
  critical: undefined,
  event: undefined
}
