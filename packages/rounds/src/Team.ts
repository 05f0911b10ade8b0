import {
  type Claims,
  type Note,
  Reducer,
  type RunKey,
  type Runs,
  type Swarm,
  type TaskNotFound
} from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Record from "effect/Record"
import * as Schema from "effect/Schema"
import { failureOf, type LookUp, type Member, type Output, review, rosterOf, type StoppedBy, turnId } from "./Roster.ts"
import {
  check,
  commonFields,
  Count,
  Handler,
  callHandler,
  type Placement,
  spawnRound,
  OptionalCount,
  type Tasks,
  tasksOf,
  teamChannels,
  withoutStack
} from "./Shared.ts"
import { fromEffects, fromPromises, type PromiseReader, type Reader, readResult, type Result } from "./TeamResult.ts"

export { lastWords, type Member, type Output, type StoppedBy, type Turn } from "./Roster.ts"
export type { Claim, PromiseReader, Reader, Result } from "./TeamResult.ts"

export interface Board {
  readonly posts: ReadonlyArray<Note>
  readonly claims: Claims
}

export interface Options<Id extends string, R> extends Placement {
  /** The id of the task that holds the outcome. */
  readonly id: Id
  /** `agent` names a binding of the definition. */
  readonly members: ReadonlyArray<{ readonly agent: string; readonly count: number }>
  readonly goal: string
  /** Turns for each member. Defaults to 3. */
  readonly rounds?: number | undefined
  /** Turns at once. Defaults to 4. */
  readonly concurrency?: number | undefined
  readonly board?:
    | boolean
    | {
        /** Notes that are there from the start. */
        readonly seed?: ReadonlyArray<string | Omit<Swarm.NoteInput, "channel" | "refs">> | undefined
        readonly limits?: Omit<NonNullable<Swarm.Blackboard["limits"]>, "resultsPerTask"> | undefined
      }
    | undefined
  /** The keys on offer, each to one member at a time. Without it there are no claim tools. */
  readonly claims?: ReadonlyArray<string> | undefined
  /** Whether the goal is reached. It is asked after every round, the last included. */
  readonly until?: ((board: Board) => Reducer.Handled<boolean, R>) | undefined
  /** The most notes of the kind `result` in one turn. */
  readonly resultsPerTurn?: number | undefined
  /** `false` starts each turn without the member's earlier ones. */
  readonly remember?: boolean | undefined
  /** For each turn. */
  readonly timeout?: Swarm.TaskOptions["timeout"]
  /** For the whole team. */
  readonly budget?: Swarm.Budget | undefined
}

export interface Team<Id extends string, R> {
  readonly tasks: Tasks<Id>
  /** The tasks for a run with a goal of its own. */
  readonly tasksFor: (run: { readonly goal: string }) => Tasks<Id>
  readonly reducers: Record<Id, Reducer.Reducer<unknown, Output>> &
    Record<`${Id}/step`, Reducer.Reducer<StepInput, Step, R>>
  /** The team's own channel on the run's board. */
  readonly channel: string
  /** Reads what the team did from the journal, so a cancelled or unfinished one has a result too. */
  readonly result: {
    (swarm: PromiseReader, key: RunKey): Promise<Result>
    (swarm: Reader, key: RunKey): Effect.Effect<Result, Runs.LookupError | Runs.WaitError | TaskNotFound>
  }
}

const { optional } = Schema

const Seed = Schema.Struct({
  text: Schema.NonEmptyString,
  data: optional(Schema.Unknown),
  kind: optional(Schema.String),
  tags: optional(Schema.Array(Schema.String))
})

const BoardSchema = Schema.Struct({
  seed: optional(Schema.Array(Schema.Union(Schema.NonEmptyString, Seed))),
  limits: optional(Schema.Struct({ notes: OptionalCount, notesPerAuthor: OptionalCount, noteLength: OptionalCount }))
})

const OptionsSchema = Schema.Struct({
  ...commonFields,
  members: Schema.NonEmptyArray(
    Schema.Struct({ agent: Schema.String, count: Count.pipe(Schema.lessThanOrEqualTo(10_000)) })
  ),
  goal: Schema.String,
  rounds: optional(Count),
  concurrency: optional(Count),
  board: optional(Schema.Union(BoardSchema, Schema.Boolean)),
  claims: optional(Schema.Array(Schema.String)),
  until: optional(Handler),
  resultsPerTurn: optional(Schema.NonNegativeInt),
  remember: optional(Schema.Boolean),
  budget: optional(
    Schema.Struct({ usd: optional(Schema.NonNegative), tokens: OptionalCount, modelCalls: OptionalCount })
  )
})

/** Who takes part in a round: all but those who are `out`. The `warned` failed their turn in the round before. */
const StepInput = Schema.Struct({
  round: Schema.Number,
  /** The run's own, if it has one. */
  goal: optional(Schema.String),
  warned: optional(Schema.Array(Schema.String)),
  out: optional(Schema.Array(Schema.String))
})
type StepInput = typeof StepInput.Type

type Step = {
  readonly stoppedBy?: StoppedBy
}

const promptOf = (options: Options<string, unknown>, member: Member, round: number, size: number) => {
  const { board, claims, goal, remember = true, rounds = 3 } = options
  const isFresh = round === 1 || !remember
  const shares = board !== false || claims?.length
  // With nothing shared and no past, a turn is a plain task, so a team can be compared with one.
  if (isFresh && !shares) return goal
  const place = `This is round ${round} of ${rounds}.`
  if (!isFresh) return `${place} Carry on toward the goal, and end your turn with your answer so far.`
  return [
    goal,
    `You are ${member.id}, one of ${size} who have this goal. Nobody assigns the work. ${place}`,
    board !== false && "Post what would help the others, and build on what they have posted.",
    claims?.length && "Take a claim before you work on its key, and release it if you give it up.",
    "End your turn with your answer so far."
  ]
    .filter(Boolean)
    .join("\n\n")
}

/** Tasks and reducers for members who divide a goal among themselves, for a definition with `dynamic`. */
export const make = <const Id extends string, R = never>(options: Options<Id, R>): Team<Id, R> => {
  check(OptionsSchema, options, "Team.make")
  const board = options.board === true ? {} : (options.board ?? {})
  const { budget, claims = [], concurrency = 4, id, remember = true, rounds = 3, timeout, until } = options
  const roster = rosterOf(options.members)
  const channel = teamChannels + id
  const blackboard: Swarm.Blackboard = {
    post: board !== false,
    claims: claims.length > 0 && { join: false },
    catchUp: remember || "latest",
    limits: { ...(board && board.limits), resultsPerTask: options.resultsPerTurn }
  }
  const activeIn = ({ out = [] }: StepInput) => roster.filter((member) => !out.includes(member.id))

  const begin = (input: StepInput, context: Reducer.Context): Step => {
    const { round, warned = [] } = input
    const turns = activeIn(input).map((member) => ({
      id: turnId(id, round, member.id),
      agent: member.agent,
      prompt: promptOf({ ...options, goal: input.goal ?? options.goal }, member, round, roster.length),
      continues: remember && round > 1 ? { taskId: turnId(id, round - 1, member.id) } : undefined,
      group: channel,
      member: member.id,
      blackboard,
      releaseClaims: warned.includes(member.id) ? ("onFailure" as const) : undefined,
      cohort: { id: channel, concurrency, budget },
      replay: "safe" as const,
      timeout
    }))
    context.spawn(spawnRound(id, input, turns))
    return {}
  }

  const open = (context: Reducer.Context<StepInput>) => {
    for (const note of (board && board.seed) || [])
      context.post({ ...(typeof note === "string" ? { text: note } : note), channel })
    if (claims.length > 0) context.offerClaims(channel, claims)
    return begin({ ...context.input, round: 1 }, context)
  }

  const isReached = (context: Reducer.Context) =>
    Effect.gen(function* () {
      if (!until) return false
      const state = { posts: yield* context.readChannel(channel), claims: yield* context.readClaims(channel) }
      return (yield* callHandler(() => until(state))) === true
    })

  const step = Reducer.make({
    input: StepInput,
    execute: (_, context) =>
      Effect.gen(function* () {
        const { out = [], round, warned = [] } = context.input
        if (round === 0) return open(context)
        const errorOf = (member: Member) => context.settled[turnId(id, round, member.id)]?.error
        const failed = activeIn(context.input).filter(errorOf)
        const names = failed.map((member) => member.id)
        const next = {
          ...context.input,
          round: round + 1,
          warned: names,
          out: [...out, ...names.filter((name) => warned.includes(name))]
        }
        const ends: ReadonlyArray<readonly [StoppedBy, boolean]> = [
          ["until", yield* isReached(context)],
          ["budget", failed.some((member) => (errorOf(member)?.budget ?? "task") !== "task")],
          ["members", next.out.length === roster.length],
          ["rounds", round >= rounds]
        ]
        const [stoppedBy] = ends.find(([, applies]) => applies) ?? []
        return stoppedBy ? { stoppedBy } : begin(next, context)
      })
  })

  const outcome = Reducer.make({
    execute: (results, context) => {
      context.freeClaims(channel)
      const lookUp: LookUp = (taskId) => {
        const { error, status } = context.settled[taskId] ?? {}
        return (
          status && {
            status,
            ...results[taskId],
            output: context.storedOutputOf(taskId),
            ...(error && { error: withoutStack(error) })
          }
        )
      }
      const { outcome, turns } = review(id, roster, lookUp, false)
      const failure = failureOf(turns, outcome)
      if (failure) throw failure
      return outcome
    }
  })

  function result(swarm: PromiseReader, key: RunKey): Promise<Result>
  function result(swarm: Reader, key: RunKey): Effect.Effect<Result, Runs.LookupError | Runs.WaitError | TaskNotFound>
  function result(swarm: Reader | PromiseReader, key: RunKey) {
    if (!("close" in swarm)) return readResult(id, channel, roster, fromEffects(swarm, key, channel))
    const reading = Effect.either(readResult(id, channel, roster, fromPromises(swarm, key, channel)))
    return Effect.runPromise(reading).then(Either.getOrThrowWith((error) => error))
  }

  return {
    tasks: tasksOf(id, options, { goal: options.goal }, "the pattern's"),
    tasksFor: ({ goal }) => tasksOf(id, options, { goal }, "the run's"),
    reducers: { ...Record.singleton(id, outcome), ...Record.singleton(`${id}/step` as const, step) },
    channel,
    result
  }
}
