import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import type { Reply } from "../domain/Command.ts"
import type { Draft } from "../domain/Event.ts"
import type { Facet, FacetDecision, FacetDraft } from "../domain/Facet.ts"
import { InvalidValue } from "../domain/TaskErrors.ts"
import { quote } from "../text/Format.ts"
import * as Formats from "../values/Formats.ts"
import { toTaskError } from "../values/Thrown.ts"
import * as Value from "../values/Value.ts"
import { least } from "./Narrow.ts"
import type { ActiveFacet, State } from "./State.ts"

/** The facets that every run has. */
export const builtIn: ReadonlyArray<string> = ["tasks", "conversations", "ledger", "board"]

/** The events as they will be read back. One that could not be is never written: this throws. */
const stored = (facet: Facet, drafts: ReadonlyArray<FacetDraft>): Array<Draft> =>
  drafts.map(({ body, event: given }) => {
    const event = JSON.parse(JSON.stringify(given))
    const problem = Formats.faultIn({ ...event, sequence: 0, timestamp: 0 }, [facet])
    if (problem) throw new InvalidValue({ message: `Its event ${quote(String(event.type))} is faulty: ${problem}` })
    return { event, body: body === undefined ? undefined : Value.encodeWhole(body, "body") }
  })

interface Accepted {
  readonly drafts: ReadonlyArray<Draft>
  readonly reply: unknown
}

/** A facet that throws refuses the command, which would otherwise stop every driver that met it. */
const withFacet = (state: State, name: string, use: (active: ActiveFacet) => FacetDecision): Accepted | string => {
  const active = state.facets.active.find(({ facet }) => facet.name === name)
  if (!active) return `The run has no facet named ${quote(name)}.`
  try {
    const decision = use(active)
    state.archive.wanted.check()
    if (typeof decision === "string") return decision
    return { drafts: stored(active.facet, decision.drafts), reply: decision.reply }
  } catch (thrown) {
    state.archive.wanted.check()
    return `The facet ${quote(name)} failed: ${toTaskError(thrown).message}`
  }
}

export const decide = (state: State, name: string, command: unknown, taskId: string, now: number) =>
  withFacet(state, name, ({ facet, state: own }) => facet.decide(own, command, { run: state.view, now, taskId }))

/** Decides a command from outside, which may be anything until it is checked. */
export const weigh = (state: State, name: string, command: unknown, by: string | undefined, now: number) =>
  withFacet(state, name, ({ facet, state: own }) => {
    const request = facet.requests && Schema.decodeUnknownEither(facet.requests)(command)
    return request && Either.isRight(request)
      ? facet.decide(own, request.right, { run: state.view, now, by })
      : `The facet ${quote(name)} takes no such request.`
  })

export const next = (state: State, now: number): ReadonlyArray<Draft> | undefined => {
  for (const { facet, state: own } of state.facets.active) {
    const drafts = facet.next(own, state.view, now)
    state.archive.wanted.check()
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
export const replyTo = (taskId: string, { drafts, reply }: Accepted): Reply =>
  drafts.some(({ event }) => endings.includes(event.type) && "taskId" in event && event.taskId === taskId)
    ? { _tag: "Ended" }
    : { _tag: "FacetReply", reply }

/** Text goes to a model as it is, and any other value as JSON. */
export const textOf = (reply: unknown): string =>
  typeof reply === "string" ? reply : Value.encodeWhole(reply, "reply")
