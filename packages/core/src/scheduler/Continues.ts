import * as Effect from "effect/Effect"
import type { Continues } from "../domain/Task.ts"
import { changesOf } from "../services/Changes.ts"
import { finderIn, notFound } from "../services/Conversations.ts"
import * as Events from "../services/Events.ts"
import { Journal } from "../services/Journal.ts"
import type { Queue } from "./Queue.ts"

/** Waits until a task of another run has ended, and hands its conversation to the task that continues it. */
export const awaitConversation = Effect.fnUntraced(function* (
  queue: Queue,
  scope: string,
  taskId: string,
  from: Continues
) {
  const find = finderIn(scope)
  const found = Effect.gen(function* () {
    const source = yield* (yield* Journal).head({ scope, runId: from.runId ?? "" })
    const changed = yield* changesOf(source, "commit")
    while (true) {
      const messages = yield* find(from)
      if (messages !== undefined) return messages
      queue.awaited.add(taskId)
      yield* changed
      yield* Events.headOf(source)
    }
  })
  const messages = yield* Effect.catchTags(Effect.scoped(found), {
    RunNotFound: () => Effect.succeed(notFound(from)),
    RunDamaged: ({ detail }) => Effect.succeed(notFound(from, `that run is damaged: ${detail}`))
  })
  queue.awaited.delete(taskId)
  queue.offer({ _tag: "Command", command: { _tag: "Inherit", taskId, messages } })
})
