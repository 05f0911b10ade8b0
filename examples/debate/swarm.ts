import { Cli } from "@effect-swarm/cli"
import { Agent, type Note, Reducer, Swarm } from "@effect-swarm/core"
import { Team } from "@effect-swarm/rounds"
import * as Schema from "effect/Schema"
import { evidence, options, question } from "./evidence.ts"
import { offline } from "./offline.ts"

const angles = [...new Set(evidence.map(({ angle }) => angle))]

const isVote = Schema.is(Schema.Struct({ vote: Schema.Literal(...options) }))

/** The option that every debater last voted for, if there is one. */
const agreedIn = (notes: ReadonlyArray<Note>) => {
  const latest = new Map(notes.flatMap(({ author, data }) => (isVote(data) ? [[author, data.vote]] : [])))
  return options.find((option) => [...latest.values()].filter((vote) => vote === option).length === angles.length)
}

const debater = Agent.make({
  instructions: `You are one of several debaters, who share a board. It holds evidence, tagged by angle.
In your first turn, claim one free angle and keep it. If you are refused, claim another. Argue from that angle alone.
In later turns, weigh what the others have cited too. Change your vote if their evidence is stronger, not just to agree.
In every turn, post one note of the kind "result": your argument in a sentence or two, the ids of its evidence as refs,
and as data ${options.map((vote) => JSON.stringify({ vote })).join(" or ")}. No other vote counts.`,
  maxSteps: 8
})

const debate = Team.make({
  id: "debate",
  goal: `Settle this question: ${question}`,
  members: [{ agent: "debater", count: angles.length }],
  board: { seed: evidence.map(({ angle, favours, text }) => ({ text, tags: [angle], data: { favours } })) },
  claims: angles,
  rounds: 3,
  resultsPerTurn: 1,
  until: ({ posts }) => agreedIn(posts) !== undefined
})

const lineOf = ({ author, data, id, text }: Note) =>
  `#${id} ${author}${isVote(data) ? ` votes ${data.vote}` : ""}: ${text}`

const minutes = Reducer.make({
  execute: async (_, context) => {
    const notes = await context.readChannel(debate.channel)
    const team = context.resultsOf(debate.reducers.debate)[0]?.output
    // A team absorbs its members' failures, but without a single vote there was no debate.
    if (team?.error && !notes.some(({ data }) => isVote(data))) throw new Error(team.error.message)
    return { verdict: agreedIn(notes) ?? "no agreement", rounds: team?.rounds ?? 0, notes: notes.map(lineOf) }
  }
})

const Debate = Swarm.define({
  name: "debate",
  // A team spawns each round's turns.
  dynamic: { maxTasks: 100 },
  budget: { modelCalls: 100 },
  agents: { debater },
  reducers: { ...debate.reducers, minutes }
})

export default Debate

const record = Debate.task({ id: "minutes", reducer: "minutes", dependsOn: ["debate"], replay: "safe" })

export const tasks = [...debate.tasks, record]

/** Used unless `--model` names a real one. */
export const model = offline

const origin = (id: string) =>
  id === offline.id
    ? "The model is an offline stand-in, which counts the evidence for each side. For a real one, pass --model."
    : `The model is ${id}.`

export const report = (snapshot: Swarm.SnapshotOf<typeof Debate>) => {
  const kept = Swarm.outputOf(snapshot, record)
  const lines = kept
    ? [...kept.notes, "", `Verdict after round ${kept.rounds}: ${kept.verdict}.`]
    : ["There are no minutes."]
  const errors = snapshot.tasks.flatMap(({ error, status }) =>
    status === "failed" && error ? `Failed: ${error.message}` : []
  )
  const models = Object.keys(snapshot.run.usageByModel).map(origin)
  return [question, "", ...lines, ...new Set(errors), ...models].map(Cli.oneLine).join("\n")
}
