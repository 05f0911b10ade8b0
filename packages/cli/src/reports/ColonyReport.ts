import type { Colony } from "@effect-swarm/colony"
import * as Format from "../terminal/Format.ts"
import { oneLine } from "../terminal/Screen.ts"

export const endings = {
  done: "Every agent has ended",
  asleep: "The rest slept, with nothing left to wake them",
  turn_limit: "It reached its turn limit",
  budget: "It reached its budget",
  cancelled: ""
}

const agentRow = ({ error, model, name, role, status, summary, tier, turns, waitingFor }: Colony.AgentEntry) => [
  name,
  Format.brief(role, 30),
  [model, tier && `(${tier})`].filter(Boolean).join(" "),
  status,
  String(turns),
  error
    ? Format.brief(Format.error(error))
    : waitingFor
      ? Format.waiting({ status, waitingFor })
      : Format.brief(summary ?? "")
]

const agentTable = ({ agents }: Pick<Colony.Snapshot, "agents">): Array<string> =>
  Format.table([["AGENT", "ROLE", "MODEL", "STATUS", "TURNS", "SUMMARY"], ...agents.map(agentRow)])

export const describe = (colony: Colony.Snapshot): Array<string> => {
  const channels = colony.channels.map(({ name, posts, purpose }) => [name, String(posts), Format.brief(purpose)])
  return [
    oneLine(`Goal: ${colony.goal}`),
    "",
    ...agentTable(colony),
    ...(channels.length > 0 ? ["", ...Format.table([["CHANNEL", "POSTS", "PURPOSE"], ...channels])] : [])
  ]
}

export const output = (colony: Colony.Snapshot): Array<string> =>
  colony.output === undefined ? [] : ["", Format.labelled("Output", colony.output)]

/** The first agents, and the output. */
export const results = (colony: Colony.Snapshot, most: number): Array<string> => [
  ...agentTable({ agents: colony.agents.slice(0, most) }),
  ...Format.more(colony.agents.length - most, "agents"),
  ...output(colony)
]
