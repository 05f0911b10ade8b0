import type { Reply } from "../domain/Command.ts"
import type { Draft } from "../domain/Event.ts"
import type * as Board from "./Board.ts"
import type * as Control from "./Control.ts"
import type * as Conversations from "./Conversations.ts"
import type * as Ledger from "./Ledger.ts"
import type * as Tasks from "./Tasks.ts"

/** The fold of a journal. Each facet's `apply` changes only its own part. */
export interface State {
  sequence: number
  readonly control: Control.State
  readonly tasks: Tasks.State
  readonly conversations: Conversations.State
  readonly ledger: Ledger.State
  readonly board: Board.State
}

/** What the rules may know of the world. `dispatch` is off while a driver drains, or if it lacks the bindings. */
export interface Moment {
  readonly now: number
  readonly dispatch: boolean
}

export interface Decided {
  readonly drafts: ReadonlyArray<Draft>
  readonly reply: Reply
}

/** `Wait` asks the driver to bring the command again once a model call has ended. */
export type Decision = Decided | "Wait"

export const accept = (drafts: ReadonlyArray<Draft>): Decided => ({ drafts, reply: { _tag: "Accepted" } })

export const answer = (reply: Reply): Decided => ({ drafts: [], reply })

export const refuse = (reason: string): Decided => answer({ _tag: "Refused", reason })
