import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import type { Reply } from "../domain/Command.ts"
import { type Draft, type Event, type FacetEvent, isFacetEvent, type Unstamped } from "../domain/Event.ts"
import { quote } from "../domain/Limits.ts"
import * as Value from "../values/Value.ts"
import { least } from "./Narrow.ts"
import type { Run } from "./RunView.ts"
import type { State } from "./State.ts"

/** The engine's own events that a facet may journal. The engine trusts it to keep the invariants. */
type Borrowed = Extract<
  Event["type"],
  | `task.${"created" | "spawned" | "waiting" | "requeued" | "suspended" | "completed" | "failed" | "cancelled"}`
  | `claim.${"taken" | "released"}`
  | "channel.posted"
  | "message.received"
>

/** What a facet's event is before it is stamped. */
export type Own = Unstamped<FacetEvent>

/** An event to journal. `body` is any value that can be stored. */
export interface FacetDraft<E extends Own = Own> {
  readonly event: E | Draft<Borrowed>["event"]
  readonly body?: unknown
}

/** What a command leads to, or the reason to refuse it. For a tool call, the model is told `reply` or that reason. */
export type FacetDecision<E extends Own = Own> =
  | { readonly drafts: ReadonlyArray<FacetDraft<E>>; readonly reply?: unknown }
  | string

export interface Occasion {
  readonly run: Run
  readonly now: number
  /** The task whose attempt sent the command. A request from outside has none. */
  readonly taskId?: string | undefined
  readonly by?: string | undefined
}

/**
 * Rules that a pattern adds to the machine. They must be pure, and learn all that they know from the journal, as any
 * process that has the facet may apply them.
 */
export interface Facet<S = any, E extends Own = any, Command = any, Request extends Command = any> {
  /** Each of its events has a type that starts with this and a colon. */
  readonly name: string
  readonly events: Schema.Schema<E>
  /** The commands that may come from outside the run. Without it, none may. */
  readonly requests?: Schema.Schema<Request> | undefined
  readonly initial: () => S
  /** Changes the state in place. It sees the engine's events too, after the engine has applied them. */
  readonly apply: (state: S, event: Event | (E & FacetEvent), run: Run) => void
  /** Changes nothing. A decision that takes the sender's task out of `running` ends its attempt. */
  readonly decide: (state: S, command: Command, occasion: Occasion) => FacetDecision<E>
  /** The events that follow from the state alone. They are applied, and it is asked again, until there are none. */
  readonly next: (state: S, run: Run, now: number) => ReadonlyArray<FacetDraft<E>>
  /** When `next` will have more. `Infinity` keeps the run from being suspended, with no timer. */
  readonly wakeAt: (state: S, run: Run) => number | undefined
}

export interface Active {
  readonly facet: Facet
  readonly state: unknown
}

/** The facets that every run has. */
export const builtIn: ReadonlyArray<string> = ["tasks", "conversations", "ledger", "board"]

/** An event that its own Schema refuses could never be read back, so it is a defect before it is written. */
const stored = (facet: Facet, drafts: ReadonlyArray<FacetDraft>): Array<Draft> =>
  drafts.map(({ body, event }) => {
    if (isFacetEvent(event)) Schema.validateSync(facet.events)(event)
    return { event, body: body === undefined ? undefined : Value.encodeWhole(body, "body") }
  })

export type Outcome = { readonly drafts: ReadonlyArray<Draft>; readonly reply: unknown } | string

const withFacet = (state: State, name: string, use: (active: Active) => FacetDecision): Outcome => {
  const active = state.facets.active.find(({ facet }) => facet.name === name)
  if (!active) return `The run has no facet named ${quote(name)}.`
  const decision = use(active)
  if (typeof decision === "string") return decision
  return { drafts: stored(active.facet, decision.drafts), reply: decision.reply }
}

export const decide = (state: State, name: string, command: unknown, taskId: string, now: number): Outcome =>
  withFacet(state, name, ({ facet, state: own }) => facet.decide(own, command, { run: state.view, now, taskId }))

/** Decides a command from outside, which may be anything until it is checked. */
export const weigh = (state: State, name: string, command: unknown, by: string | undefined, now: number): Outcome =>
  withFacet(state, name, ({ facet, state: own }) => {
    const request = facet.requests && Schema.decodeUnknownEither(facet.requests)(command)
    return request && Either.isRight(request)
      ? facet.decide(own, request.right, { run: state.view, now, by })
      : `The facet ${quote(name)} takes no such request.`
  })

export const next = (state: State, now: number): ReadonlyArray<Draft> | undefined => {
  for (const { facet, state: own } of state.facets.active) {
    const drafts = facet.next(own, state.view, now)
    if (drafts.length > 0) return stored(facet, drafts)
  }
  return undefined
}

export const wakeAt = ({ facets, view }: State): number | undefined =>
  facets.active.reduce<number | undefined>((at, { facet, state }) => least(at, facet.wakeAt(state, view)), undefined)

const endings: ReadonlyArray<string> = ["waiting", "requeued", "suspended", "completed", "failed", "cancelled"].map(
  (verb) => `task.${verb}`
)

/** The reply to an attempt's command that is no tool call. */
export const replyTo = (taskId: string, { drafts, reply }: Exclude<Outcome, string>): Reply =>
  drafts.some(({ event }) => endings.includes(event.type) && "taskId" in event && event.taskId === taskId)
    ? { _tag: "Ended" }
    : { _tag: "FacetReply", reply }

/** Text goes to a model as it is, and any other value as JSON. */
export const textOf = (reply: unknown): string =>
  typeof reply === "string" ? reply : Value.encodeWhole(reply, "reply")
