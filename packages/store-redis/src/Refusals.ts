import {
  LeaseHeld,
  LeaseLost,
  RunDamaged,
  RunExists,
  RunFinished,
  type RunKey,
  RunNotFinished,
  RunNotFound
} from "@effect-swarm/core"
import * as Schema from "effect/Schema"
import { FinishedStatus } from "./Replies.ts"
import type { Refusals } from "./Server.ts"

type Unreadable = RunDamaged | RunNotFound

const keyOf = ({ runId, scope }: RunKey) => ({ scope, runId })

const damaged = (run: RunKey) => (key: string) =>
  new RunDamaged({ ...keyOf(run), detail: `the Redis key ${key} is missing or incomplete` })

export const ofCreate = (run: RunKey): Refusals<RunDamaged | RunExists> => ({
  RunDamaged: damaged(run),
  RunExists: () => new RunExists(keyOf(run))
})

export const ofRead = (run: RunKey): Refusals<Unreadable> => ({
  RunDamaged: damaged(run),
  RunNotFound: () => new RunNotFound(keyOf(run))
})

export const ofHolder = (run: RunKey): Refusals<Unreadable | LeaseLost> => ({
  ...ofRead(run),
  LeaseLost: () => new LeaseLost(keyOf(run))
})

export const ofSend = (run: RunKey): Refusals<Unreadable | RunFinished> => ({
  ...ofRead(run),
  RunFinished: (status) => new RunFinished({ ...keyOf(run), status: Schema.decodeUnknownSync(FinishedStatus)(status) })
})

export const ofAcquire = (run: RunKey): Refusals<Unreadable | RunFinished | LeaseHeld> => ({
  ...ofSend(run),
  LeaseHeld: (expiresIn) => new LeaseHeld({ ...keyOf(run), expiresIn: Number(expiresIn) })
})

export const ofDelete = (run: RunKey): Refusals<Unreadable | RunNotFinished> => ({
  ...ofRead(run),
  RunNotFinished: () => new RunNotFinished(keyOf(run))
})
