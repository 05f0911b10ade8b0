import { Runs, type SwarmStore } from "@effect-swarm/core"
import * as HttpApiBuilder from "@effect/platform/HttpApiBuilder"
import * as Effect from "effect/Effect"
import { Api } from "../Api.ts"
import { type Backend, driverOf, find, type Target } from "../runs/Backend.ts"
import * as Journal from "../runs/Journal.ts"
import * as Notes from "../runs/Notes.ts"
import * as Tail from "../runs/Tail.ts"

/** The routes that read one run. */
export const reading = (backend: Backend) => {
  const { foldOf, runs, store } = backend
  const onRun =
    <Request extends Target, A, E>(read: (head: SwarmStore.RunHead, request: Request) => Effect.Effect<A, E>) =>
    (request: Request) =>
      Effect.flatMap(find(backend, request), (head) => read(head, request))

  return HttpApiBuilder.group(Api, "reading", (handlers) =>
    handlers
      .handle(
        "get",
        onRun((head, { urlParams: { cursor, limit } }) => runs.getPage(head, { cursor, limit }))
      )
      .handle(
        "head",
        onRun((head) =>
          Effect.zipWith(Runs.signatureOf(head), Runs.summaryOf(head), ({ facets = [] }, summary) => ({
            ...summary,
            uid: head.uid,
            facets,
            drivable: driverOf(backend, head) !== undefined
          }))
        )
      )
      .handle(
        "getTask",
        onRun((head, { path }) => runs.getTask(head, path.taskId))
      )
      .handle(
        "conversation",
        onRun((head, { path }) => Effect.map(runs.conversation(head, path.taskId), (messages) => ({ messages })))
      )
      .handle(
        "journal",
        onRun((head, { urlParams: { afterSequence = 0, limit = 20_000 } }) =>
          Effect.gen(function* () {
            yield* Journal.checkPosition(head, afterSequence)
            return { sequence: head.sequence, events: yield* Journal.read(store, head, afterSequence, limit) }
          })
        )
      )
      .handle(
        "events",
        onRun((head, { request, urlParams: { afterSequence = 0 } }) =>
          Effect.flatMap(Tail.lastEventId(request.headers["last-event-id"]), (last) =>
            Tail.respond(backend, head, last ?? afterSequence)
          )
        )
      )
      .handle(
        "bodies",
        onRun((head, { urlParams: { sequences } }) =>
          Effect.map(runs.bodies(head, sequences), (found) => ({
            bodies: Object.fromEntries(
              found.flatMap((body, index) => (body === undefined ? [] : [[sequences[index], body]]))
            )
          }))
        )
      )
      .handle(
        "notes",
        onRun((head, { urlParams }) => Notes.page(backend, head, urlParams))
      )
      .handle(
        "budgets",
        onRun((head) =>
          Effect.gen(function* () {
            const items = []
            for (const { key, limit, window } of (yield* foldOf(head)).budgets())
              if (key !== undefined) items.push({ key, window, limit, used: yield* runs.readBudget({ key, window }) })
            return { items }
          })
        )
      )
  )
}
