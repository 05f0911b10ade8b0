import type { Attempt, Move, Reply } from "@effect-swarm/core/internal"

/** Changes whenever these messages do, or the attempts, moves and replies in them. */
export const protocol = 2

export interface Trace {
  readonly traceId: string
  readonly spanId: string
  readonly sampled: boolean
}

/** `id` numbers the attempts of one link, and `driver` the drivers behind it. */
export interface Offer {
  readonly _tag: "Offer"
  readonly id: number
  readonly driver: number
  /** The definition's place among the runner's. */
  readonly host: number
  readonly attempt: Attempt
  readonly trace: Trace | undefined
}

export type ToRunner =
  | Offer
  | { readonly _tag: "Reply"; readonly id: number; readonly call: number; readonly reply: Reply }
  /** One of the bodies that the next `Bodies` answers with. Together they might not fit in a string. */
  | { readonly _tag: "Body"; readonly text: string }
  | { readonly _tag: "Bodies"; readonly id: number; readonly call: number }
  | { readonly _tag: "Stop"; readonly id: number; readonly reason: string; readonly grace: number }
  | { readonly _tag: "Forget"; readonly driver: number }

/** An attempt `ended` by telling its run how it went, was `stopped` before it could, or was `declined` and never began. */
export type Ending = "ended" | "stopped" | "declined"

/** `call` numbers the questions of one attempt. */
export type FromAttempt =
  | { readonly _tag: "Post"; readonly id: number; readonly move: Move }
  | { readonly _tag: "Ask"; readonly id: number; readonly call: number; readonly move: Move }
  /** An attempt's first read is its claim: it begins only when that is answered. */
  | { readonly _tag: "Read"; readonly id: number; readonly call: number; readonly sequences: ReadonlyArray<number> }
  /** The caller was interrupted, and will not hear the answer. */
  | { readonly _tag: "Withdraw"; readonly id: number; readonly call: number }
  | { readonly _tag: "End"; readonly id: number; readonly outcome: Ending }

export type ToDriver =
  | FromAttempt
  /** The slots that the runner's other links leave for this one. */
  | { readonly _tag: "Room"; readonly slots: number }
  | { readonly _tag: "Leaving" }
