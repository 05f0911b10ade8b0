import type { Fold } from "@effect-swarm/core"
import type { Moment } from "./Journal.ts"
import { isAgent } from "./Tasks.ts"

export interface Team {
  readonly name: string
  readonly channel: string
  /** The task whose output says why the team stopped. */
  readonly result: Fold.Task | undefined
  /** Each member's turns. It takes one a round, until it drops out. */
  readonly members: ReadonlyMap<string, ReadonlyArray<Fold.Task>>
}

export const isTeamTurn = (task: Fold.Task) => isAgent(task) && task.plan.member !== undefined

export const teamsOf = ({ tasks }: Moment): Array<Team> =>
  Array.from(
    Map.groupBy([...tasks.values()].filter(isTeamTurn), ({ plan }) => plan.cohort?.id ?? plan.group).values(),
    (turns) => {
      const { parentId = "", plan } = turns[0] ?? {}
      // The step that opens a team posts under the team's id.
      const id = tasks.get(parentId)?.plan.member
      const channel = plan?.group ?? "main"
      const members = Map.groupBy(turns, (turn) => turn.plan.member ?? turn.id)
      return { name: id ?? channel, channel, result: tasks.get(id ?? ""), members }
    }
  )

/** The round of each turn, by its task's id. */
export const roundsOf = (teams: ReadonlyArray<Team>): ReadonlyMap<string, number> =>
  new Map(
    teams.flatMap(({ members }) =>
      [...members.values()].flatMap((turns) => turns.map(({ id }, index) => [id, index + 1] as const))
    )
  )
