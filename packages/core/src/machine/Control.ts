import * as Struct from "effect/Struct"
import type { Collections } from "../archive/Archive.ts"
import type { Log } from "../archive/Log.ts"
import type { Table } from "../archive/Table.ts"
import type { Reply } from "../domain/Command.ts"
import { type Draft, type Event, type EventOf, format } from "../domain/Event.ts"
import type { BindingRules, Rules } from "../domain/Policy.ts"
import type { RunStatus } from "../domain/Run.ts"

/** The run itself: its status, its rules and the requests that it has answered. */
export class State {
  format: number = format
  forcesAnswers = false
  omitsInputs = false
  status: RunStatus = "running"
  cancelling = false
  definition = ""
  version = ""
  createdAt = 0
  updatedAt = 0
  forkedFrom: string | undefined
  /** The default model that a person chose for the run. */
  model: string | undefined
  /** The last of the events that created the tasks which the run was given. */
  givenUpTo = 0
  /** No task starts before this. */
  startAt = 0
  /** The event whose body is the run's context. */
  context: number | undefined
  rules: Rules = { concurrency: 0, policy: {}, budget: {}, onBudget: "fail", admission: [], bindings: [] }
  /** The sequence at which they last changed. */
  tightenedAt = 0
  bindings: ReadonlyMap<string, BindingRules> = new Map()
  /** The events after this were all written by processes without the definition, so no `onEvent` has had them. */
  foreignAfter: number | undefined
  /** The `digest` of the context and of the first inputs, by the event whose body each is. */
  readonly digests: Log<readonly [sequence: number, digest: string]>
  outcomes: Table<Reply>

  constructor(readonly collections: Collections) {
    this.digests = collections.log("digests", ([sequence]) => sequence)
    this.outcomes = collections.table("outcomes")
  }
}

export const under = (rules: Rules): Pick<State, "rules" | "bindings"> => ({
  rules,
  bindings: new Map(rules.bindings.map((binding) => [binding.name, binding]))
})

const adopt = (state: State, rules: Rules) => void Object.assign(state, under(rules))

export const save = (state: State) => Struct.omit({ ...state }, "bindings", "collections", "digests", "outcomes")

export const restore = (state: State, saved: ReturnType<typeof save>): void =>
  adopt(Object.assign(state, saved), saved.rules)

/** What comes before anything else that is added to a run of an older format. */
export const upgrade = (state: State): Array<Draft> =>
  state.format < format ? [{ event: { type: "run.upgraded", format } }] : []

export const outcomeOf = (event: EventOf<"request.accepted" | "request.refused">): Reply => {
  if (event.type === "request.accepted")
    return { _tag: "Accepted", sequence: event.sequence, digest: event.digest, unchanged: !event.together }
  const { digest, reason, remedies } = event
  return { _tag: "Refused", reason: remedies ? { message: reason, remedies } : reason, digest }
}

export const apply = (state: State, event: Event): void => {
  if ((event.type === "run.started" || event.type === "task.created") && event.digest)
    state.digests.push([event.sequence, event.digest])
  switch (event.type) {
    case "run.started":
      state.format = event.format
      state.forcesAnswers = event.forcesAnswers ?? false
      state.omitsInputs = event.omitsInputs ?? false
      state.definition = event.definition
      state.version = event.version
      state.model = event.model
      state.givenUpTo = event.together ?? 1
      state.createdAt = event.timestamp
      state.startAt = event.startAt ?? 0
      state.context = event.hasBody ? event.sequence : undefined
      return adopt(state, event.rules)
    case "run.upgraded":
      state.format = event.format
      return
    case "run.tightened":
      state.tightenedAt = event.sequence
      return adopt(state, event.rules)
    case "run.forked":
      state.forkedFrom = event.from
      state.foreignAfter = event.sequence - 1
      state.createdAt = event.timestamp
      state.status = "running"
      state.cancelling = false
      state.outcomes = state.collections.table("outcomes")
      return
    case "run.resumed":
      state.foreignAfter = event.foreign ? (state.foreignAfter ?? event.sequence - 1) : undefined
      state.status = "running"
      return
    case "run.suspended":
      state.status = "suspended"
      return
    case "run.settled":
      state.status = event.status
      return
    case "run.cancelling":
      state.cancelling = true
      return
    case "request.accepted":
    case "request.refused":
      state.outcomes.set(event.requestId, outcomeOf(event))
  }
}
