import { InvalidInput, RunDamaged, type RunEvent, Runs, type SwarmStore } from "@effect-swarm/core"
import * as Effect from "effect/Effect"

/**
 * Up to `limit` events after `after`, and none past the head. They are parsed and not decoded: a Schema's check of each
 * would be most of the time that a long run takes to open.
 */
export const read = Effect.fnUntraced(function* (
  store: SwarmStore.SwarmStore,
  head: SwarmStore.RunHead,
  after: number,
  limit: number
) {
  yield* Runs.signatureOf(head)
  const events: Array<RunEvent> = []
  const count = Math.min(limit, head.sequence - after)
  const damaged = (fault: string) =>
    new RunDamaged({ scope: head.scope, runId: head.runId, detail: `event ${after + events.length + 1} ${fault}` })
  while (events.length < count) {
    const texts = yield* store.events(head, after + events.length, count - events.length)
    if (texts.length === 0) return yield* damaged("is missing")
    yield* Effect.try({
      try: () => {
        for (const text of texts) events.push(Object.assign(JSON.parse(text), { sequence: after + events.length + 1 }))
      },
      catch: () => damaged("is not JSON")
    })
  }
  return events
})

/** A reader that is past the end has read another run of this id, and would miss the start of this one. */
export const checkPosition = ({ sequence }: SwarmStore.RunHead, after: number): Effect.Effect<void, InvalidInput> =>
  after <= sequence
    ? Effect.void
    : new InvalidInput({ message: `The run has ${sequence} events, so none follows event ${after}. Read it from 0.` })
