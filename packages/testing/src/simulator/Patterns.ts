import { Rounds, Team } from "@effect-swarm/rounds"
import * as Effect from "effect/Effect"
import { Dice } from "./Dice.ts"

const scouts = (count: number, prompt: string) => ({ agent: "scout", count, prompt })

/** A seed's Rounds and Team. Neither has a tool that waits for a person. */
export const patternsOf = (seed: number) => {
  const dice = new Dice(seed, "patterns")
  const ending = dice.pick(["stop", "goOn", "goOn", "stranger"])
  const enough = dice.between(2, 9)
  const search = Rounds.make({
    id: "search",
    maxRounds: 2,
    initial: { wide: scouts(2, "Look widely.") },
    timeout: dice.maybe(0.2, 60),
    consolidate: ({ context, round }) =>
      Effect.gen(function* () {
        const notes = yield* context.readChannel("wide")
        const summary = yield* context.generate({ prompt: `Sum up round ${round}.` })
        context.post({ channel: "deep", text: `${notes.length} note(s) so far.`, refs: notes.map(({ id }) => id) })
        if (ending === "stop") return { stop: true, summary } as const
        return { groups: { deep: { ...scouts(1, "Look closely."), ...(ending === "stranger" && { agent: "clerk" }) } } }
      })
  })
  const crew = Team.make({
    id: "crew",
    members: [{ agent: "scout", count: 2 }],
    goal: "Divide the work.",
    rounds: dice.pick([2, 2, 3]),
    concurrency: dice.between(1, 2),
    board: { seed: ["Begin here."], limits: { notesPerAuthor: dice.maybe(0.3, 1) } },
    claims: ["x", "y"],
    until: ({ posts }) => posts.length >= enough,
    remember: dice.chance(0.7),
    timeout: dice.maybe(0.3, dice.between(20, 70)),
    budget: dice.maybe(0.2, { modelCalls: dice.between(2, 8) }),
    channel: dice.maybe(0.4, "main")
  })
  return { search, crew }
}
