// Stores a run that nobody drives yet, in the caller's own fiber.
import * as Effect from "effect/Effect"
import type { Command } from "../domain/Command.ts"
import type { Draft } from "../domain/Event.ts"
import { keyOf, type RunRef } from "../domain/Run.ts"
import { DriverCrashed, InvalidInput, RequestRefused } from "../domain/RunErrors.ts"
import * as Machine from "../machine/Machine.ts"
import { Batch } from "../scheduler/Batch.ts"
import { Owner } from "../scheduler/Owner.ts"
import * as Heads from "../services/Heads.ts"
import { Journal } from "../services/Journal.ts"
import * as StoreClock from "../services/StoreClock.ts"
import { toTaskError } from "../values/Thrown.ts"

const append = Effect.fnUntraced(function* (run: RunRef, { now, state, stored: events }: Batch, isWhole: boolean) {
  const head = Heads.updateOf(state, isWhole ? Heads.wakeAtOf(state, now) : now)
  yield* (yield* Journal).append({ origin: Heads.originOf(run, state), head, events, lease: null })
  return state.sequence
})

const batchFor = ({ runId }: RunRef, facets?: Owner["facets"]) =>
  Effect.map(StoreClock.now, (now) => new Batch(Machine.initial(runId, facets), Math.floor(now)))

/** Gives the last sequence. If a command is refused, nothing is stored. */
export const ofCommands = (run: RunRef, commands: ReadonlyArray<Command>) =>
  Effect.gen(function* () {
    const batch = yield* batchFor(run, (yield* Owner).facets)
    const moment = { now: batch.now, dispatch: false }
    for (const command of commands) {
      const decision = Machine.decide(batch.state, command, moment)
      if (decision === "Wait") continue
      const { drafts, reply } = decision
      if (reply._tag === "Refused")
        return yield* new InvalidInput({ message: new RequestRefused({ ...keyOf(run), reason: reply.reason }).reason })
      batch.add(drafts)
    }
    return yield* append(
      run,
      batch,
      batch.exhaust(() => Machine.next(batch.state, moment))
    )
  }).pipe(Effect.catchAllDefect((thrown) => new DriverCrashed({ ...keyOf(run), error: toTaskError(thrown) })))

/** The same for commands that were decided already, by a process that had the run's facets. */
export const ofDecisions = (run: RunRef, decisions: ReadonlyArray<ReadonlyArray<Draft>>) =>
  Effect.flatMap(batchFor(run), (batch) => {
    for (const drafts of decisions) batch.add(drafts)
    return append(run, batch, false)
  })
