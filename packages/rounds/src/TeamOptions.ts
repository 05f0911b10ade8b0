import { type Claims, InvalidInput, type Note, type Reducer, type Swarm } from "@effect-swarm/core"
import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import { commonFields, Count, Handler, OptionalCount, type Placement, teamChannels } from "./Shared.ts"

export interface Member {
  /** Such as `scout-1`, or `red/scout-1` in a team that names a `channel`. It posts and claims under this name. */
  readonly id: string
  readonly agent: string
}

/** How many copies of each agent. `agent` names a binding of the definition. */
export type Members<Agent extends string = string> = ReadonlyArray<{ readonly agent: Agent; readonly count: number }>

/** What a run may give for itself, in place of the team's options. It needs a goal and members from one or the other. */
export interface Job<Agent extends string = string> {
  readonly goal?: string | undefined
  readonly members?: Members<Agent> | undefined
  /** The keys on offer, each to one member at a time. Without any there are no claim tools. */
  readonly claims?: ReadonlyArray<string> | undefined
}

/** The whole of a team's channel, with what others have there. */
export interface Board {
  readonly posts: ReadonlyArray<Note>
  readonly claims: Claims
  /** This team's roster, with those who dropped out. */
  readonly members: ReadonlyArray<Member>
}

export interface Options<Id extends string, R, Agent extends string = string> extends Job<Agent>, Placement {
  /** The id of the task that holds the outcome. */
  readonly id: Id
  /** The teams of a run that name the same one share its notes and claims. By default a team has its own. */
  readonly channel?: string | undefined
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

export const MembersSchema = Schema.Array(
  Schema.Struct({ agent: Schema.String, count: Count.pipe(Schema.lessThanOrEqualTo(10_000)) })
).pipe(Schema.filter(({ length }) => length > 0 || "must not be empty"))

export const JobSchema = Schema.Struct({
  goal: optional(Schema.String),
  members: optional(MembersSchema),
  claims: optional(Schema.Array(Schema.String))
})

const Channel = Schema.NonEmptyString.pipe(
  Schema.filter(
    (name) =>
      !name.startsWith(teamChannels) ||
      `"${teamChannels}" begins only a team's own channel. Give each team that shares one the same other name`
  )
)

export const OptionsSchema = Schema.Struct({
  ...commonFields,
  ...JobSchema.fields,
  channel: optional(Channel),
  rounds: optional(Count),
  concurrency: optional(Count),
  board: optional(Schema.Union(BoardSchema, Schema.Boolean)),
  until: optional(Handler),
  resultsPerTurn: optional(Schema.NonNegativeInt),
  remember: optional(Schema.Boolean),
  budget: optional(
    Schema.Struct({ usd: optional(Schema.NonNegative), tokens: OptionalCount, modelCalls: OptionalCount })
  )
})

/** The parts of a job that are set. */
export const partsOf = ({ claims, goal, members }: Job): Job => ({
  ...(goal !== undefined && { goal }),
  ...(members && { members }),
  ...(claims && { claims })
})

export const channelOf = ({ channel, id }: Options<string, unknown>): string => channel ?? teamChannels + id

export interface WholeJob {
  readonly goal: string
  readonly members: Members
  readonly claims: ReadonlyArray<string>
}

/** The job of one run, or what it lacks. */
export const jobOf = (options: Options<string, unknown>, run: Job): Either.Either<WholeJob, InvalidInput> => {
  const { claims = [], goal, members } = { ...partsOf(options), ...partsOf(run) }
  if (goal !== undefined && members) return Either.right({ claims, goal, members })
  const lacking = [goal === undefined && "goal", !members && "members"].filter(Boolean)
  const message = `The team ${JSON.stringify(options.id)} has no ${lacking.join(" and no ")}. Start it with tasksFor({ ${lacking.join(", ")} }).`
  return Either.left(new InvalidInput({ message }))
}
