import type { Member, Options, WholeJob } from "./TeamOptions.ts"

/** What a member is told as its turn begins. `size` is that of its team. */
export const promptOf = (options: Options<string, unknown> & WholeJob, member: Member, round: number, size: number) => {
  const { board, channel, claims, goal, remember = true, rounds = 3 } = options
  const isFresh = round === 1 || !remember
  const shares = board !== false || claims.length > 0
  // With nothing shared and no past, a turn is a plain task, so a team can be compared with one.
  if (isFresh && !shares) return goal
  const place = `This is round ${round} of ${rounds}.`
  if (!isFresh) return `${place} Carry on toward the goal, and end your turn with your answer so far.`
  return [
    goal,
    `You are ${member.id}, one of ${size} who have this goal. Nobody assigns the work. ${place}`,
    channel !== undefined && "Other teams may work here too. A member's name begins with that of its team.",
    board !== false && "Post what would help the others, and build on what they have posted.",
    claims.length > 0 && "Take a claim before you work on its key, and release it if you give it up.",
    "End your turn with your answer so far."
  ]
    .filter(Boolean)
    .join("\n\n")
}
